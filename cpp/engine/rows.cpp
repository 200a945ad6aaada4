#include "engine/rows.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "support/error.hpp"

namespace bu {
namespace {

inline void check_index(const char* name, std::int64_t value, int size) {
    if (value < 0 || value >= size) refuse(name, " must be from 0 to ", size - 1, ", not ", value);
}

inline void check_step(const Task& task, std::int64_t step) {
    if (!task.objective.infinite) return check_index("step", step, task.horizon);
    if (step < 0) refuse("step must be 0 or more, not ", step);
}

inline __attribute__((always_inline)) Transition checked_row(const Task& task, std::int64_t step,
                                                             std::int64_t state,
                                                             std::int64_t action, double reward,
                                                             std::int64_t next_state,
                                                             bool terminated) {
    check_step(task, step);
    check_index("state", state, task.states);
    check_index("action", action, task.actions);
    check_index("next_state", next_state, task.states);
    if (!task.allows(static_cast<int>(state), static_cast<int>(action))) {
        refuse("action ", action, " is not available in state ", state);
    }
    // A reward that was rounded to float32 may lie just outside its range.
    const auto [low, high] = task.reward;
    if (!(reward >= low - 1.2e-7 * std::abs(low) && reward <= high + 1.2e-7 * std::abs(high))) {
        refuse("reward ", Digits{reward, 10}, " is outside the agent's reward_range (",
               Digits{low, 10}, ", ", Digits{high, 10}, ")");
    }
    return {task.folded(step),
            static_cast<int>(state),
            static_cast<int>(action),
            std::clamp(reward, low, high),
            static_cast<int>(next_state),
            terminated};
}

// Calls take(row, transition) for each row that is `wanted`, and names the row in any refusal.
template <class Wanted, class Take>
void for_each_row(const Task& task, const Rows rows, const Wanted& wanted, const Take& take) {
    std::size_t row = 0;
    try {
        for (; row < rows.size; ++row) {
            if (!wanted(row)) continue;
            take(checked_row(task, rows.step.whole(row), rows.state.whole(row),
                             rows.action.whole(row), rows.reward.at<double>(row),
                             rows.next_state.whole(row), rows.terminated.at<char>(row) != 0));
        }
    } catch (const InputError& error) {
        refuse(error.what(), " (entry ", row, " of the batch)");
    }
}

}  // namespace

void check_place(const Task& task, std::int64_t step, std::int64_t state) {
    check_step(task, step);
    check_index("state", state, task.states);
}

Transition checked_transition(const Task& task, std::int64_t step, std::int64_t state,
                              std::int64_t action, double reward, std::int64_t next_state,
                              bool terminated) {
    return checked_row(task, step, state, action, reward, next_state, terminated);
}

std::vector<Transition> checked_transitions(const Task& task, const Rows& rows) {
    std::vector<Transition> batch;
    batch.reserve(rows.size);
    for_each_row(
        task, rows, [](std::size_t) { return true; },
        [&](const Transition& transition) { batch.push_back(transition); });
    return batch;
}

PseudoCounts checked_pseudo_counts(const Task& task, const Rows& rows, Column weights, bool by_step,
                                   Team& team) {
    PseudoCounts pseudo_counts(rows.size, by_step && task.stage_dependent);
    double weight = 0;
    const auto has_weight = [&](std::size_t row) {
        if (row % 65536 == 0) team.poll();
        weight = weights.at<double>(row);
        if (!(weight >= 0 && weight <= PseudoCounts::kGreatestWeight)) {
            refuse("weight must be from 0 to ", PseudoCounts::kGreatestWeight, ", not ", weight);
        }
        return weight >= PseudoCounts::kNegligibleWeight;
    };
    for_each_row(task, rows, has_weight, [&](const Transition& row) {
        pseudo_counts.add(task.layer(row.step), row.state * task.actions + row.action,
                          {row.reward, weight, row.next_state, row.terminated});
    });
    pseudo_counts.finish(task);
    return pseudo_counts;
}

std::vector<int> checked_forbidden(const Task& task, int state, const bool* allowed) {
    std::vector<int> forbidden;
    bool possible = false;
    for (int action = 0; action < task.actions; ++action) {
        if (!task.allows(state, action)) continue;
        possible |= allowed[action];
        if (!allowed[action]) forbidden.push_back(action);
    }
    if (!possible) refuse("the mask leaves state ", state, " with no available action");
    return forbidden;
}

}  // namespace bu
