#include "engine/mean_plan.hpp"

#include <vector>

namespace bu {

void plan_on_means(const Agent& agent, std::int32_t* best, double* q_values, Team& team) {
    const Task& task = agent.task;
    const std::size_t stride = as_size(task.tiling.padded_states());
    std::vector<std::int32_t> policy(as_size(task.horizon) * stride);
    PlanRequest request{agent.evidence, Scope::latest, agent.packed(), agent.key, 0,
                        team,           policy.data()};
    request.masks = &agent.masks();
    request.random_ties = false;
    request.q_values = q_values;
    agent.make_planner(task, Recipe(Recipe::Backup::empirical), agent.key)->plan(request);
    if (best != nullptr) PolicyView{policy.data(), stride}.copy(task.horizon, task.states, best);
}

}  // namespace bu
