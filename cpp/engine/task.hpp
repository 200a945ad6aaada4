#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/step_bounds.hpp"
#include "engine/tiling.hpp"

namespace bu {

// What a learner is to make the most of. With an infinite horizon, a task has a horizon of 1: one
// step's evidence and policy serve them all.
struct Objective {
    bool infinite = false, average = false;
    double discount = 1;
    std::vector<double> final_values;  // (S,), or empty for 0
};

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
         std::vector<double> known_rewards, Objective objective = {}, double half_life = 0);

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
    Objective objective;
    double half_life;  // of what is seen, in steps, or 0 to keep it all

    bool is_total() const {
        return objective.infinite && !objective.average && objective.discount == 1;
    }
    Range continuing() const { return rewards_.continuing; }
    Range terminating() const { return rewards_.terminating; }
    double reward_unit() const;  // the width of the reward range, or a stand-in where that is 0

    // A step as a `Transition` holds it. With an infinite horizon, all that matters is whether it
    // is the first.
    int folded(std::int64_t step) const {
        return static_cast<int>(objective.infinite ? step != 0 : step);
    }
    int row(int step) const { return objective.infinite ? 0 : step; }  // of a policy or of masks

    bool forgets() const { return half_life > 0; }
    // What is left of a weight after the count of steps has gone from `then` to `now`. Weights fade
    // together, about 16 times in a half-life.
    double fading(std::int64_t then, std::int64_t now) const;
    // About how much weight is left of that many steps.
    double remembered(std::int64_t steps) const;

    int layers() const { return stage_dependent ? horizon : 1; }
    int layer(int step) const { return stage_dependent ? step : 0; }
    std::size_t all_tiles() const { return tile_number(layers(), 0); }  // of all the layers
    std::size_t tile_number(int layer, int tile) const {
        return as_size(layer) * as_size(tiling.tiles) + as_size(tile);
    }
    int layer_of_tile(std::size_t number) const {
        return stage_dependent ? static_cast<int>(number / as_size(tiling.tiles)) : 0;
    }
    std::size_t pairs() const { return as_size(states) * as_size(actions); }
    bool allows(int state, int action) const {
        return available.empty() || available[as_size(state * actions + action)];
    }

    bool knows_rewards() const { return !known_rewards.empty(); }
    int reward_layers() const { return static_cast<int>(known_rewards.size() / pairs()); }
    double known_reward(int step, int pair) const {
        return known_rewards[(known_rewards.size() > pairs() ? as_size(step) * pairs() : 0) +
                             as_size(pair)];
    }

    // The greatest and the lowest return from a step on: U and D. With an infinite horizon they may
    // be infinite.
    double upper(int step) const { return upper_[as_size(step)]; }
    double lower(int step) const { return lower_[as_size(step)]; }

    StepBounds bounds(int step) const;
    // For next values that lie from `low` to `high`.
    StepBounds stationary_bounds(bool first, double low, double high, double best_next) const;

    // The pseudo-outcome's target, less the pair's mean reward where that is known. It is
    // `pseudo_reward` of the way from D to U or, with none, the target of the best outcome there
    // could be: the greatest reward, then the state that `best_next()` gives the value of.
    // With an infinite horizon, `pseudo_reward` is a place in the reward range, and
    // `bounds.best_next` follows.
    template <class BestNext>
    double pseudo_target(const StepBounds& bounds, std::optional<double> pseudo_reward,
                         BestNext best_next) const {
        if (bounds.best_next)
            return best_target(bounds, *bounds.best_next) + excess_reward(pseudo_reward);
        return pseudo_reward ? fixed_target(bounds, *pseudo_reward)
                             : best_target(bounds, best_next());
    }

    // No Q is let above this: U, or the pseudo-outcome's target where that is greater.
    double ceiling(const StepBounds& bounds, std::optional<double> pseudo_reward) const;

  private:
    void bound_episodes();
    void bound_infinite_horizon();
    double fixed_target(const StepBounds& bounds, double pseudo_reward) const;
    double best_target(const StepBounds& bounds, double best_next) const;
    double excess_reward(std::optional<double> pseudo_reward) const;  // beyond the greatest reward

    Rewards rewards_;
    std::vector<double> upper_, lower_;
};

}  // namespace bu
