#pragma once

#include "dirichlet/atoms.hpp"

namespace bu::dirichlet {

// The x with log P(Y > x) = log_tail, for a tail of at most 1/2.
double point_with_tail(const Atoms& atoms, double log_tail, const Checkpoint& checkpoint);

}  // namespace bu::dirichlet
