#include "engine/q_table.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/error.hpp"

namespace bu {

QTable::QTable(const Task& task, const Recipe& recipe)
    : task_(task), settings_(recipe.q_learning), confidence_(recipe.confidence) {
    state_.q.reserve(as_size(task.horizon) * task.pairs());
    for (int step = 0; step < task.horizon; ++step) {
        const double span = task.upper(step) - task.lower(step);
        state_.q.insert(state_.q.end(), task.pairs(),
                        task.upper(step) - (1 - settings_.initial) * span);
    }
    state_.visits.assign(as_size(task.layers()) * task.pairs(), 0);
}

void QTable::add(Span<Transition> transitions) {
    state_.waiting.insert(state_.waiting.end(), transitions.begin(), transitions.end());
}

// Jin et al.'s bonus is c sqrt(H^3 log(S A T / delta) / n), where returns span H and T counts
// steps.
void QTable::catch_up(std::int64_t episode, const Masks& masks) {
    const double steps =
        task_.horizon * confidence_.episodes.value_or(static_cast<double>(episode));
    const double log =
        std::log(static_cast<double>(task_.pairs()) * steps) - std::log(confidence_.delta);
    const double first_bonus =
        settings_.scale * task_.bounds(0).span * std::sqrt(task_.horizon * log);
    for (const Transition& transition : state_.waiting) learn(transition, first_bonus, masks);
    state_.waiting.clear();
}

void QTable::learn(const Transition& seen, double first_bonus, const Masks& masks) {
    const int pair = seen.state * task_.actions + seen.action;
    const auto visits = static_cast<double>(
        ++state_.visits[as_size(task_.layer(seen.step)) * task_.pairs() + as_size(pair)]);
    const double horizon = settings_.rate_horizon.value_or(task_.horizon);
    const double rate = settings_.learning_rate.value_or((horizon + 1) / (horizon + visits));
    const double bonus = first_bonus / std::sqrt(visits);

    // From the first step on, so that each reads the next as it was before this transition.
    const int first = task_.layer(seen.step);
    for (int step = first; step < (task_.stage_dependent ? first + 1 : task_.horizon); ++step) {
        const double reward = task_.knows_rewards() ? task_.known_reward(step, pair) : seen.reward;
        const double next = seen.terminated ? 0 : value(step + 1, seen.next_state, masks);
        double& q = state_.q[as_size(step) * task_.pairs() + as_size(pair)];
        q += rate * (reward + task_.objective.discount * next + bonus - q);
    }
}

inline double QTable::value(int step, int state, const Masks& masks) const {
    if (step == task_.horizon) {
        const std::vector<double>& last = task_.objective.final_values;
        return last.empty() ? 0 : last[as_size(state)];
    }
    const double* const q = at_step(step) + as_size(state * task_.actions);
    double best = -kInfinity;
    if (task_.available.empty() && masks.states().empty()) {
        for (int action = 0; action < task_.actions; ++action) best = std::max(best, q[action]);
        return std::min(best, task_.upper(step));
    }
    const Span<int> forbidden = masks.forbidden(step, state);
    for (int action = 0; action < task_.actions; ++action) {
        if (!task_.allows(state, action)) continue;
        if (std::binary_search(forbidden.begin(), forbidden.end(), action)) continue;
        best = std::max(best, q[action]);
    }
    return std::min(best, task_.upper(step));
}

void QTable::restore(State state) {
    const auto is_value = [](double q) { return std::abs(q) < 1e300; };
    const auto is_count = [](std::int64_t n) { return n >= 0 && n < std::int64_t{1} << 53; };
    if (state.q.size() != state_.q.size() ||
        !std::all_of(state.q.begin(), state.q.end(), is_value)) {
        refuse("the table of Q must hold one finite number for each step, state and action");
    }
    if (state.visits.size() != state_.visits.size() ||
        !std::all_of(state.visits.begin(), state.visits.end(), is_count)) {
        refuse("the table of Q must have a count of visits for each pair");
    }
    state_ = std::move(state);
}

}  // namespace bu
