#pragma once

#include <array>
#include <cstddef>

#include "dirichlet/atoms.hpp"

namespace bu::dirichlet {

constexpr std::size_t kTaylorTerms = 13;

// P(Y > x), and its Taylor series about x:
// P(Y > x + radius * step) = exp(log) * sum(series[j] * step^j), for |step| < 1.
struct Tail {
    double log;
    double radius;  // from x to the nearest atom
    std::array<double, kTaylorTerms> series;
    double series_error;  // relative
};

// For x strictly between the least and the greatest value.
Tail tail_above(const Atoms& atoms, double x, const Checkpoint& checkpoint);

}  // namespace bu::dirichlet
