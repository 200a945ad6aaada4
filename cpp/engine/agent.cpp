#include "engine/agent.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "simd/dispatch.hpp"

namespace bu {
namespace {

void check_index(const char* name, std::int64_t value, int size) {
    if (value >= 0 && value < size) return;
    throw std::invalid_argument(std::string(name) + " must be from 0 to " +
                                std::to_string(size - 1) + ", not " + std::to_string(value));
}

}  // namespace

Agent::Agent(Task told, const Recipe& recipe, std::uint64_t seed)
    : task(std::move(told)),
      key(seed),
      counts(task, key / Purpose::rewards),
      planner_(kernels().make_planner(task, recipe, key)),
      policy_(wide(task.horizon) * wide(task.tiling.padded_states())) {}

void Agent::check_place(std::int64_t step, std::int64_t state) const {
    check_index("step", step, task.horizon);
    check_index("state", state, task.states);
}

Transition Agent::check(std::int64_t step, std::int64_t state, std::int64_t action, double reward,
                        std::int64_t next_state, bool terminated) const {
    check_place(step, state);
    check_index("action", action, task.actions);
    check_index("next_state", next_state, task.states);
    if (!task.allows(static_cast<int>(state), static_cast<int>(action))) {
        throw std::invalid_argument("action " + std::to_string(action) +
                                    " is not available in state " + std::to_string(state));
    }
    // A reward that was rounded to float32 may lie just outside its range.
    const auto [low, high] = task.reward;
    if (!(reward >= low - 1.2e-7 * std::abs(low) && reward <= high + 1.2e-7 * std::abs(high))) {
        std::ostringstream message;
        message.precision(10);
        message << "reward " << reward << " is outside the agent's reward_range (" << low << ", "
                << high << ")";
        throw std::invalid_argument(message.str());
    }
    return {static_cast<int>(step),        static_cast<int>(state),      static_cast<int>(action),
            std::clamp(reward, low, high), static_cast<int>(next_state), terminated};
}

void Agent::observe(const Transition& transition) {
    counts.add(transition);
    note_start(transition);
}

void Agent::observe(const std::vector<Transition>& batch) {
    counts.add(batch);
    for (const Transition& transition : batch) note_start(transition);
}

void Agent::note_start(const Transition& transition) {
    if (transition.step != 0) return;
    ++progress.episodes;
    ++progress.starts[transition.state];
}

void Agent::plan(Team& team) {
    begin_plan(team.threads());
    solve(nullptr, team);
}

PolicyView Agent::policy_for(int step, Team& team) {
    if (step == 0 && counts.has_new_data()) plan(team);
    return policy(team);
}

PolicyView Agent::policy(Team& team) {
    if (!solved_) solve(nullptr, team);
    return solved_policy();
}

void Agent::fill_q_values(double* q_values, Team& team) { solve(q_values, team); }

void Agent::begin_plan(int threads) {
    solved_ = false;
    counts.commit(task.tiling.tiles < 4 ? 1 : threads);
    ++progress.plans;
    progress.planned_episodes = progress.episodes;
}

void Agent::solve(double* q_values, Team& team) {
    if (progress.plans == 0) begin_plan(team.threads());
    PlanRequest request{counts, key / Purpose::plan / progress.plans, progress.planned_episodes,
                        team, policy_.data()};
    request.q_values = q_values;
    planner_->plan(request);
    solved_ = true;
}

}  // namespace bu
