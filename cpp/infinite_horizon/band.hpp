#pragma once

#include <algorithm>
#include <vector>

#include "infinite_horizon/sparse_mdp.hpp"
#include "support/buffer.hpp"

namespace bu {

// Solves a chain's equations (see chain.hpp) where every move is short, as in a queue or a ring.
// It eliminates as `Factors` does, but holds a dense band, and so needs no indices.
class Band {
  public:
    static constexpr std::size_t kWidest = 32;

    explicit Band(const SparseMdp& mdp);

    // At least the longest move, in places. Above kWidest it is not exact, and the band cannot be
    // used.
    std::size_t width() const { return width_; }

    // Takes this order of the states, if it makes the band narrow enough to use.
    void try_order(const SparseMdp& mdp, std::vector<std::size_t> order);

    // Turns the order around.
    void reverse() { reversed_ = !reversed_; }

    std::size_t place_of(std::size_t state) const {
        return turned(!places_.empty() ? places_[state] : folded_ ? folded(state) : state);
    }
    std::size_t state_at(std::size_t place) const {
        place = turned(place);
        if (!order_.empty()) return order_[place];
        return !folded_ ? place : place % 2 == 0 ? place / 2 : states_ - 1 - place / 2;
    }

    // Equations are given in order of place: the moves of each, and then the rest of it. A place's
    // equation may be given again, which replaces it.
    void add_move(std::size_t place, std::size_t to, double weight) {
        row_[width_ + place_of(to) - place] += weight;
    }
    // Returns what x would be at this place, if it were 0 at all the later ones.
    double end_row(std::size_t place, double leak, double b);

    // Fills x, by state, after the last row.
    void finish(double* x);

  private:
    // A ring is folded in two, so that its ends become neighbours.
    std::size_t folded(std::size_t state) const {
        return std::min(2 * state, 2 * (states_ - state) - 1);
    }
    std::size_t turned(std::size_t place) const { return reversed_ ? states_ - 1 - place : place; }
    void set_width(std::size_t width);

    std::size_t states_, width_ = 0;
    bool folded_ = false, reversed_ = false;
    std::vector<std::size_t> order_, places_;  // empty unless `try_order` took one
    double row_[2 * kWidest + 1] = {};
    Buffer<double> upper_;  // for each place: b, the leak and `width_` weights, over the pivot
};

}  // namespace bu
