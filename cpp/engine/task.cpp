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
           bool surely_terminates, std::vector<std::uint8_t> mask, std::vector<double> known,
           Objective aim, double half_life)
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
      objective(std::move(aim)),
      half_life(half_life),
      rewards_(rewards),
      upper_(as_size(horizon + 1), 0),
      lower_(as_size(horizon + 1), 0) {
    objective.infinite ? bound_infinite_horizon() : bound_episodes();
    if (scale == 0) scale = 1;

    for (int state = 0; state < states && !available.empty(); ++state) {
        for (int action = 0; action < actions; ++action) {
            if (allows(state, action)) continue;
            unavailable[as_size(tiling.tile_of(state))].push_back(tiling.position(state, action));
        }
    }
}

void Task::bound_episodes() {
    if (const std::vector<double>& last = objective.final_values; !last.empty()) {
        lower_.back() = *std::min_element(last.begin(), last.end());
        upper_.back() = *std::max_element(last.begin(), last.end());
        scale = std::max(scale, upper_.back() - lower_.back());
    }
    const auto [continuing, terminating, max_return] = rewards_;
    for (int step = horizon - 1; step >= 0; --step) {
        const double high =
            std::max(terminating.high, continuing.high + objective.discount * upper(step + 1));
        const double low =
            std::min(terminating.low, continuing.low + objective.discount * lower(step + 1));
        if (max_return < low) {
            refuse("max_return is ", max_return, ", but no return from step ", step,
                   " on can be below ", low);
        }
        upper_[as_size(step)] = std::min(high, max_return);
        lower_[as_size(step)] = low;
        scale = std::max(scale, upper(step) - low);
    }
}

void Task::bound_infinite_horizon() {
    const auto [continuing, terminating, max_return] = rewards_;
    const double steps = objective.discount < 1 ? 1 / (1 - objective.discount) : kInfinity;
    const auto for_ever = [&](double reward) { return reward == 0 ? 0 : reward * steps; };
    const double low = std::min(terminating.low, for_ever(continuing.low));
    if (max_return < low) {
        refuse("max_return is ", max_return, ", but no return can be below ", low);
    }
    upper_.assign(2, std::min(std::max(terminating.high, for_ever(continuing.high)), max_return));
    lower_.assign(2, low);
    scale = reward_unit() * std::min(steps, states + 1.0);
}

double Task::reward_unit() const {
    const double size = std::max(std::abs(reward.low), std::abs(reward.high));
    const double width = std::max(reward.high - reward.low, may_terminate ? size : 1e-9 * size);
    return width > 0 ? width : 1;
}

double Task::fading(std::int64_t then, std::int64_t now) const {
    if (!forgets()) return 1;
    const auto period = static_cast<std::int64_t>(std::max(half_life / 16, 1.0));
    const std::int64_t steps = (now / period - then / period) * period;
    return steps == 0 ? 1 : std::exp2(-static_cast<double>(steps) / half_life);
}

double Task::remembered(std::int64_t steps) const {
    constexpr double kHalfLives = 1.4426950408889634;  // in the mean age of a weight
    return std::min(static_cast<double>(steps), forgets() ? kHalfLives * half_life : kInfinity);
}

StepBounds Task::bounds(int step) const {
    return {step,
            stage_dependent || step + 1 == horizon,
            upper(step),
            lower(step),
            objective.discount * upper(step + 1),
            objective.discount * lower(step + 1),
            upper(step) - lower(step),
            std::nullopt};
}

StepBounds Task::stationary_bounds(bool first, double low, double high, double best_next) const {
    const auto [continuing, terminating, max_return] = rewards_;
    const double most = std::min(std::max(terminating.high, continuing.high + high), max_return);
    const double least = std::min({terminating.low, continuing.low + low, most});
    return {0, first, most, least, high, low, scale, best_next};
}

double Task::fixed_target(const StepBounds& bounds, double pseudo_reward) const {
    if (!knows_rewards()) return between(bounds.lower, bounds.upper, pseudo_reward);
    const double low = bounds.next_lower, high = bounds.next_upper;
    return may_terminate ? between(std::min(low, 0.0), std::max(high, 0.0), pseudo_reward)
                         : between(low, high, pseudo_reward);
}

double Task::best_target(const StepBounds& bounds, double best_next) const {
    if (knows_rewards()) return may_terminate ? std::max(best_next, 0.0) : best_next;
    return std::min(std::max(rewards_.terminating.high, rewards_.continuing.high + best_next),
                    bounds.upper);
}

double Task::excess_reward(std::optional<double> pseudo_reward) const {
    return (pseudo_reward.value_or(1) - 1) * (reward.high - reward.low);
}

double Task::ceiling(const StepBounds& bounds, std::optional<double> pseudo_reward) const {
    if (bounds.best_next) return bounds.upper + std::max(excess_reward(pseudo_reward), 0.0);
    return between(bounds.lower, bounds.upper, std::max(pseudo_reward.value_or(1), 1.0));
}

}  // namespace bu
