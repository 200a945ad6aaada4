#pragma once

#include <array>
#include <cstddef>

namespace bu::dirichlet {

constexpr std::size_t kGaussNodes = 20;

// A node of the Gauss-Legendre rule on [0, 1].
struct GaussNode {
    double position;
    double weight;
    // Multiplied by the weight, these give the integrand's two highest Legendre coefficients.
    std::array<double, 2> highest;
};

const std::array<GaussNode, kGaussNodes>& gauss_rule();

}  // namespace bu::dirichlet
