#include "dirichlet/cumulant.hpp"

#include <algorithm>
#include <cmath>

namespace bu::dirichlet {

double Cumulant::offset(const Atom& atom) const {
    return std::max((atom.value - x_) / unit_, -kGreatestOffset);
}

double Cumulant::operator()(double t) const {
    double sum = 0;
    for (const Atom& atom : atoms_) {
        const double capped = offset(atom);
        sum -= atom.alpha * std::log1p(-t * capped);
        if (capped == -kGreatestOffset) {
            sum -= atom.alpha * (std::log(x_ - atom.value) - std::log(unit_) - std::log(-capped));
        }
    }
    return sum;
}

Cumulant::Derivatives Cumulant::derivatives(double t) const {
    Derivatives sum{0, 0};
    for (const Atom& atom : atoms_) {
        const double ratio = offset(atom) / (1 - t * offset(atom));
        sum.first += atom.alpha * ratio;
        sum.second += atom.alpha * ratio * ratio;
    }
    return sum;
}

double Cumulant::minimiser(double pole, double barrier) const {
    constexpr int kMostSteps = 400;  // enough to bisect down to 1 / kGreatestOffset
    double low = 0;
    double high = 1 - 0x1p-50;  // keeps 1 - t * offset positive through any rounding

    // Start from the answer for a Gaussian sum.
    const auto [mean, variance] = derivatives(0);
    double t = (std::sqrt(mean * mean + 4 * pole * variance) - mean) / (2 * variance);
    if (!(t > 0 && t < 0.5)) t = 0.5;

    for (int i = 0; i < kMostSteps && high - low > 0x1p-52 * high; ++i) {
        const auto [first, second] = derivatives(t);
        const double slope = first - pole / t;
        const double curvature = second + pole / t / t;
        // Newton's method on the objective's derivative times 1 - t, which is regular at 1.
        const double residual = (1 - t) * slope + barrier;
        const double step = -residual / ((1 - t) * curvature - slope);
        (residual < 0 ? low : high) = t;
        const bool inside = t + step >= low && t + step <= high;
        if (inside && std::abs(step) <= 1e-7 * std::min(t, 1 - t) + 0x1p-52 * t) return t + step;
        t = inside && t + step > 0 ? t + step : (low + high) / 2;
    }
    return t;
}

}  // namespace bu::dirichlet
