#pragma once

#include "engine/planner.hpp"

namespace bu {

// For the backups that take one pair at a time, in double precision and in the rewards' own
// units: the exact quantile, the empirical mean, UCRL2, Q-learning and a custom one.
std::unique_ptr<Planner> make_scalar_planner(const Task& task, const Recipe& recipe);

}  // namespace bu
