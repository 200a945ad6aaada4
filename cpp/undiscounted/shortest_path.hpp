#pragma once

#include "undiscounted/process.hpp"

namespace bu::undiscounted {

// The optimal totals of a stochastic shortest path, where each policy terminates or loses for ever.
// Values that no backup raises are too high, and those that a policy's backup raises are too low.
// Both are found by solving for a correction, with a tiny reward or cost added to each step.
Optimum solve_shortest_path(const Process& given, double tolerance);

}  // namespace bu::undiscounted
