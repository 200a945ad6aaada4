#pragma once

#include <cstdint>

#include "engine/agent.hpp"

// What an agent's latest evidence says, without optimism. Asking never changes what it does next.
namespace bu {

// Plans on each pair's mean, over seen and pseudo-counts. It fills `best`, (H, S), and `q_values`,
// (H, S, A), where they are not null. The task must have a horizon.
void plan_on_means(const Agent& agent, std::int32_t* best, double* q_values, Team& team);

}  // namespace bu
