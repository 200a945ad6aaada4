#include "quantile/beta_grid.hpp"

#include <algorithm>
#include <cmath>

#include "dirichlet/dirichlet_sum.hpp"

namespace bu {
namespace {

double shape_at(int node) {
    const double place = std::clamp(node / (BetaGrid::kNodes - 1.0), 0.004, 0.98);
    return std::pow(place / (1 - place), 4);
}

// Close to 0, P(Y < y) is y^a / (a B(a, b)), where y itself may underflow. Close to 1 likewise.
double logit_of_quantile(double a, double b, double tail) {
    constexpr double kClose = -8;  // the logarithm of the relative error of that form
    const double log_beta = std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b);
    const double near_0 = (std::log(tail * a) + log_beta) / a;
    const double near_1 = (std::log((1 - tail) * b) + log_beta) / b;
    if (near_0 + std::log1p(b) < kClose) return near_0;
    if (near_1 + std::log1p(a) < kClose) return -near_1;
    const double y = DirichletSum({a, b}, {1, 0}).lower_quantile(std::log(tail));
    return std::log(y / (1 - y));
}

}  // namespace

void BetaGrid::make(double tail, float* grid) {
    for (int point = 0; point < kNodes * kNodes; ++point) {
        const double a = shape_at(point / kNodes), b = shape_at(point % kNodes);
        const double width = std::sqrt((1 + 1 / a) / a + (1 + 1 / b) / b);
        grid[point] = static_cast<float>((logit_of_quantile(a, b, tail) - std::log(a / b)) / width);
    }
}

}  // namespace bu
