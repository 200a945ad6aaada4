#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/packed.hpp"
#include "engine/recipe.hpp"

namespace bu {

// What the optimistic prior takes from the rewards seen, in one plan.
struct PriorKind {
    bool empirical = false;    // whether the pseudo-outcome follows them
    bool rare_prizes = false;  // whether the return comes from rare, large rewards
};

// The tail, 1 - quantile, that each pair is planned with: fixed, rising, or the regret theorem's.
//
// The rising one is  first_tail * min(1, S n / N),  for a pair of weight n, pseudo-counts included,
// in a state with N visits seen, where S states have some. It moves in steps of a factor of
// sqrt(2), called levels. Under an empirical prior, S is at least half the pairs with data.
//
// With rare prizes, a long run without one is weak evidence against an action. So S stays, and the
// prior count rises to 1 with the level, which makes the quantile Clopper and Pearson's bound.
//
// With an infinite horizon it is  first_tail * min(1, n / max(10, N / (S min(S, 4)))).  No new
// episode brings the run back to a state that bad luck made it leave, so a few visits must not
// condemn a pair, even where N is small. In return, the retries in busy states come later.
class Schedule {
  public:
    static constexpr int kLevels = 32;

    Schedule(const Task& task, const Recipe::Quantile& settings)
        : first_tail(settings.tail),
          prior_count(settings.prior_count),
          task_(task),
          rising_(settings.rising),
          delta_(settings.delta) {}

    const double first_tail, prior_count;

    static double tail_at(double first_tail, int level) {
        return first_tail * std::exp2(-0.5 * level);
    }

    // The prior count at a level, where it rises: linearly to 1, which it reaches at level 4.
    static double count_at(double first_count, int level) {
        return first_count + std::max(1 - first_count, 0.0) * std::min(level / 4.0, 1.0);
    }

    bool count_rises() const { return count_rises_; }
    double count(int level) const { return count_at(prior_count, count_rises_ ? level : 0); }

    void begin_layer(const Packed& packed, int layer, PriorKind prior) {
        count_rises_ = prior.rare_prizes;
        states_ = static_cast<float>(std::max(packed.states_seen(layer), 1));
        if (prior.empirical && !prior.rare_prizes) {
            states_ = std::max(states_, static_cast<float>(packed.pairs(layer)) / 2);
        }
        if (task_.objective.infinite) states_ *= std::min(states_, 4.0f);
    }

    int level(const PackedTile& tile, int pair, float weight) const {
        if (!rising_) return 0;
        const auto state_visits =
            tile.state_visits[as_size(pair / task_.actions - tile.first_state)];
        const float fewest = task_.objective.infinite ? 10 * states_ : 0;
        const float neglect =
            std::max(static_cast<float>(state_visits), fewest) / (states_ * weight);
        return std::clamp(exponent(neglect * neglect), 0, kLevels - 1);
    }

    double tail(const PackedTile& tile, int pair, double n) const {
        if (!delta_) return tail_at(first_tail, level(tile, pair, static_cast<float>(n)));
        const double constant = 1 / (5 * std::pow(2.718281828459045 * 3.141592653589793, 3));
        const double pairs = static_cast<double>(task_.pairs()) * task_.horizon;
        return constant * *delta_ /
               (pairs * std::pow(2 * n + 1, 3) * std::pow(n + prior_count, 1.5));
    }

  private:
    // floor(log2 x), read from the bits.
    static int exponent(float x) {
        std::int32_t bits;
        std::memcpy(&bits, &x, sizeof bits);
        return (bits >> 23) - 127;
    }

    const Task& task_;
    bool rising_, count_rises_ = false;
    std::optional<double> delta_;
    float states_ = 1;  // the divisor of N
};

}  // namespace bu
