#pragma once

#include <array>
#include <cstddef>

#include "dirichlet/atoms.hpp"
#include "dirichlet/tail.hpp"

namespace bu::dirichlet {

// The error that each piece of the contour may add, relative to the integral's magnitude.
constexpr double kContourTolerance = 2e-14;

// A tail and its Taylor series, as in `Tail`, but in units of exp(log_scale).
struct Integral {
    double log_scale;
    double radius;
    std::array<double, kTaylorTerms> series;
    double magnitude;  // the sum of the sizes of the terms of series[0]
};

// P(Y > x) = 1 / (2 pi i) * integral of exp(K(t)) / t, upwards through the cumulant's saddle.
// With `peeled` > 0: by how much that tail exceeds the one without the first `peeled` atoms, and
// then only series[0] has a meaning. x is strictly between the least and the greatest value.
Integral integrate(const Atoms& atoms, double x, std::size_t peeled, const Checkpoint& checkpoint);

}  // namespace bu::dirichlet
