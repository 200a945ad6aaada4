#include "dirichlet/gauss.hpp"

#include <cmath>

namespace bu::dirichlet {
namespace {

constexpr double kDegree = kGaussNodes;

// The Legendre polynomials of degree kDegree and the two below it, at z.
std::array<double, 3> legendre(double z) {
    std::array<double, 3> p{z, 1, 0};
    for (double n = 2; n <= kDegree; ++n) {
        p = {((2 * n - 1) * z * p[0] - (n - 1) * p[1]) / n, p[0], p[1]};
    }
    return p;
}

GaussNode find_node(double index) {
    double z = -std::cos(std::acos(-1.0) * (index + 0.75) / (kDegree + 0.5));
    std::array<double, 3> p{};
    double slope = 0;
    for (int newton_step = 0; newton_step < 8; ++newton_step) {
        p = legendre(z);
        slope = kDegree * (p[1] - z * p[0]) / (1 - z * z);
        z -= p[0] / slope;
    }
    return {(1 + z) / 2,
            1 / ((1 - z * z) * slope * slope),
            {(2 * kDegree - 1) * p[1], (2 * kDegree - 3) * p[2]}};
}

}  // namespace

const std::array<GaussNode, kGaussNodes>& gauss_rule() {
    static const auto rule = [] {
        std::array<GaussNode, kGaussNodes> nodes{};
        for (std::size_t i = 0; i < kGaussNodes; ++i) nodes[i] = find_node(static_cast<double>(i));
        return nodes;
    }();
    return rule;
}

}  // namespace bu::dirichlet
