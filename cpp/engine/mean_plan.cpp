#include "engine/mean_plan.hpp"

#include <algorithm>

namespace bu {

std::vector<std::int32_t> padded_policy(const Task& task, const std::int32_t* policy) {
    const std::size_t stride = as_size(task.tiling.padded_states());
    std::vector<std::int32_t> padded(as_size(task.horizon) * stride, 0);
    for (std::size_t step = 0; policy != nullptr && step < as_size(task.horizon); ++step) {
        std::copy_n(policy + step * as_size(task.states), task.states, &padded[step * stride]);
    }
    return padded;
}

void plan_on_means(const Agent& agent, const std::int32_t* given, std::int32_t* best,
                   double* q_values, Team& team) {
    const Task& task = agent.task;
    std::vector<std::int32_t> policy = padded_policy(task, given);
    PlanRequest request{agent.evidence, Scope::latest, agent.packed(), agent.key, 0,
                        team,           policy.data()};
    request.masks = given == nullptr ? &agent.masks() : nullptr;
    request.follow_policy = given != nullptr;
    request.random_ties = false;
    request.q_values = q_values;
    agent.make_planner(task, Recipe(Recipe::Backup::empirical), agent.key)->plan(request);
    if (best == nullptr) return;
    PolicyView{policy.data(), as_size(task.tiling.padded_states())}.copy(task.horizon, task.states,
                                                                         best);
}

}  // namespace bu
