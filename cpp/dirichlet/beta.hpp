#pragma once

#include "dirichlet/atoms.hpp"
#include "dirichlet/tail.hpp"

namespace bu::dirichlet {

// Whether there are two atoms, with alphas for which the Beta law's continued fraction keeps
// eleven digits.
bool suits_beta(const Atoms& atoms);

Tail beta_tail(const Atom& top, const Atom& bottom, double x);

}  // namespace bu::dirichlet
