#pragma once

#include <algorithm>

#include "infinite_horizon/choices.hpp"
#include "support/buffer.hpp"

namespace bu {

// Solves a chain's equations (see chain.hpp) where every move is short, as in a queue or a ring.
// It eliminates as `Factors` does, but holds a dense band, and so needs no indices.
class Band {
  public:
    static constexpr std::size_t kWidest = 32;

    explicit Band(const Choices& choices);

    // At least the longest move, in places. Above kWidest it is not exact, and the band cannot be
    // used.
    std::size_t width() const { return width_; }

    // A ring is folded in two, so that its ends become neighbours.
    std::size_t place_of(std::size_t state) const { return folded_ ? folded(state) : state; }
    std::size_t state_at(std::size_t place) const {
        return !folded_ ? place : place % 2 == 0 ? place / 2 : states_ - 1 - place / 2;
    }

    // Equations are given in order of place: the moves of each, and then the rest of it.
    void add_move(std::size_t place, std::size_t to, double weight) {
        row_[width_ + place_of(to) - place] += weight;
    }
    void end_row(std::size_t place, double leak, double b);

    // Fills x, by state, after the last row.
    void finish(double* x);

  private:
    std::size_t folded(std::size_t state) const {
        return std::min(2 * state, 2 * (states_ - state) - 1);
    }

    std::size_t states_, width_ = 0;
    bool folded_ = false;
    double row_[2 * kWidest + 1] = {};
    Buffer<double> upper_;  // for each place: b, the leak and `width_` weights, over the pivot
};

}  // namespace bu
