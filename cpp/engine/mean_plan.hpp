#pragma once

#include <cstdint>

#include "engine/agent.hpp"

// What an agent's latest evidence says, without optimism. Asking never changes what it does next.
namespace bu {

// A policy, (H, S) or null for none, with the rows' padding that planners expect.
std::vector<std::int32_t> padded_policy(const Task& task, const std::int32_t* policy);

// Plans on each pair's mean, over seen and pseudo-counts. It follows `given`, (H, S), or else
// the best policy. It fills `best`, (H, S), and `q_values`, (H, S, A). Any of them may be null.
// The task must have a horizon.
void plan_on_means(const Agent& agent, const std::int32_t* given, std::int32_t* best,
                   double* q_values, Team& team);

}  // namespace bu
