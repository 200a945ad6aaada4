#pragma once

#include "dirichlet/atoms.hpp"

namespace bu::dirichlet {

// The saddlepoint approximation of the x with log P(Y > x) = log_tail, for a tail of at most 1/2
// and two atoms or more. Close when no alpha is small; otherwise only within the values' range.
double approximate_quantile(const Atoms& atoms, double log_tail);

}  // namespace bu::dirichlet
