#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/tiling.hpp"

namespace bu {

// All that a learner is told before it has data.
struct Task {
    struct Range {
        double low, high;  // low > high where no such reward exists
    };
    struct Rewards {
        Range continuing, terminating;
        double max_return;
    };

    // `available` is (S, A) or empty; `known_rewards` is (S, A), (H, S, A) or empty.
    Task(int states, int actions, int horizon, bool stage_dependent, Rewards rewards,
         bool surely_terminates, std::vector<std::uint8_t> available,
         std::vector<double> known_rewards);

    int states, actions, horizon;
    bool stage_dependent;    // whether counts are kept for each step
    bool may_terminate;      // whether the return bounds allow for termination
    bool surely_terminates;  // whether a model says that some outcome terminates
    Range reward;
    double scale;  // the unit of single-precision values: the widest range of returns
    Tiling tiling;
    std::vector<std::uint8_t> available;
    std::vector<std::vector<int>> unavailable;  // for each tile, positions in its Q
    std::vector<double> known_rewards;

    int layers() const { return stage_dependent ? horizon : 1; }
    int layer(int step) const { return stage_dependent ? step : 0; }
    std::size_t all_tiles() const { return tile_number(layers(), 0); }  // of all the layers
    std::size_t tile_number(int layer, int tile) const {
        return as_size(layer) * as_size(tiling.tiles) + as_size(tile);
    }
    int layer_of_tile(std::size_t number) const {
        return stage_dependent ? static_cast<int>(number / as_size(tiling.tiles)) : 0;
    }
    std::size_t cells() const { return as_size(states) * as_size(actions); }
    bool allows(int state, int action) const {
        return available.empty() || available[as_size(state * actions + action)];
    }

    bool knows_rewards() const { return !known_rewards.empty(); }
    int reward_layers() const { return static_cast<int>(known_rewards.size() / cells()); }
    double known_reward(int step, int cell) const {
        return known_rewards[(known_rewards.size() > cells() ? as_size(step) * cells() : 0) +
                             as_size(cell)];
    }

    // The greatest and the lowest return from a step on: U and D. Both are 0 at the horizon.
    double upper(int step) const { return upper_[as_size(step)]; }
    double lower(int step) const { return lower_[as_size(step)]; }

    // The pseudo-outcome's target, less the cell's mean reward where that is known. It is
    // `pseudo_reward` of the way from D to U or, with none, the target of the best outcome there
    // could be: the greatest reward, then the state that `best_next()` gives the value of.
    template <class BestNext>
    double pseudo_target(int step, std::optional<double> pseudo_reward, BestNext best_next) const {
        return pseudo_reward ? fixed_target(step, *pseudo_reward) : best_target(step, best_next());
    }

    // No Q is let above this: U, or the pseudo-outcome's target where that is greater.
    double ceiling(int step, std::optional<double> pseudo_reward) const;

  private:
    double fixed_target(int step, double pseudo_reward) const;
    double best_target(int step, double best_next) const;

    Rewards rewards_;
    std::vector<double> upper_, lower_;
};

}  // namespace bu
