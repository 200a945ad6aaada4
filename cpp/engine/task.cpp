#include "engine/task.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/error.hpp"

namespace bu {
namespace {

// low + share * (high - low), and exactly `high` at a share of 1.
double between(double low, double high, double share) { return high + (share - 1) * (high - low); }

}  // namespace

Task::Task(int states, int actions, int horizon, bool stage_dependent, Rewards rewards,
           bool surely_terminates, std::vector<std::uint8_t> mask, std::vector<double> known)
    : states(states),
      actions(actions),
      horizon(horizon),
      stage_dependent(stage_dependent),
      may_terminate(rewards.terminating.low <= rewards.terminating.high),
      surely_terminates(surely_terminates),
      reward{std::min(rewards.continuing.low, rewards.terminating.low),
             std::max(rewards.continuing.high, rewards.terminating.high)},
      scale(std::max(reward.high - reward.low, 1e-9 * std::abs(reward.high))),
      tiling(states, actions),
      available(std::move(mask)),
      unavailable(as_size(tiling.tiles)),
      known_rewards(std::move(known)),
      rewards_(rewards),
      upper_(as_size(horizon + 1), 0),
      lower_(as_size(horizon + 1), 0) {
    for (int step = horizon - 1; step >= 0; --step) {
        const double high =
            std::max(rewards.terminating.high, rewards.continuing.high + upper(step + 1));
        const double low =
            std::min(rewards.terminating.low, rewards.continuing.low + lower(step + 1));
        if (rewards.max_return < low) {
            refuse("max_return is ", rewards.max_return, ", but no return from step ", step,
                   " on can be below ", low);
        }
        upper_[as_size(step)] = std::min(high, rewards.max_return);
        lower_[as_size(step)] = low;
        scale = std::max(scale, upper(step) - low);
    }
    if (scale == 0) scale = 1;

    for (int state = 0; state < states && !available.empty(); ++state) {
        for (int action = 0; action < actions; ++action) {
            if (allows(state, action)) continue;
            unavailable[as_size(tiling.tile_of(state))].push_back(tiling.position(state, action));
        }
    }
}

double Task::fixed_target(int step, double pseudo_reward) const {
    if (!knows_rewards()) return between(lower(step), upper(step), pseudo_reward);
    const double low = lower(step + 1), high = upper(step + 1);
    return may_terminate ? between(std::min(low, 0.0), std::max(high, 0.0), pseudo_reward)
                         : between(low, high, pseudo_reward);
}

double Task::best_target(int step, double best_next) const {
    if (knows_rewards()) return may_terminate ? std::max(best_next, 0.0) : best_next;
    return std::min(std::max(rewards_.terminating.high, rewards_.continuing.high + best_next),
                    upper(step));
}

double Task::ceiling(int step, std::optional<double> pseudo_reward) const {
    return between(lower(step), upper(step), std::max(pseudo_reward.value_or(1), 1.0));
}

}  // namespace bu
