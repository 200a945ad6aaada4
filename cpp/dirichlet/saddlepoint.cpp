#include "dirichlet/saddlepoint.hpp"

#include <algorithm>
#include <cmath>

namespace bu::dirichlet {
namespace {

// Abramowitz and Stegun 26.2.23, within 4.5e-4.
double normal_deviate(double log_tail) {
    const double s = std::sqrt(-2 * log_tail);
    return s - (2.515517 + s * (0.802853 + s * 0.010328)) /
                   (1 + s * (1.432788 + s * (0.189269 + s * 0.001308)));
}

// The weights alpha / (1 + (exp(tilt) - 1) * gap), where `gap` is an atom's distance from the top
// as a share of the range, are the likeliest ones for their own mean. So a tilt gives an x and its
// saddle together, with no equation to solve.
struct Tilted {
    double gap;      // of x
    double deviate;  // Barndorff-Nielsen's r*: the tail at x is near the normal tail at this
    double slope;    // of the deviate's leading term, in the tilt
};

Tilted tilted(const Atoms& atoms, double total, double tilt) {
    const double top = atoms.front().value, range = top - atoms.back().value;
    const double stretch = std::expm1(tilt);
    double mass = 0, moment = 0, divergence = 0;
    for (const Atom& atom : atoms) {
        const double gap = (top - atom.value) / range;
        const double weight = atom.alpha / (1 + stretch * gap);
        mass += weight;
        moment += weight * gap;
        divergence += atom.alpha * std::log1p(stretch * gap);
    }
    const double mean_gap = moment / mass;
    divergence -= total * std::log1p(stretch * mean_gap);
    double information = 0;
    for (const Atom& atom : atoms) {
        const double gap = (top - atom.value) / range;
        const double change = stretch * (mean_gap - gap) / (1 + stretch * gap);
        information += atom.alpha * change * change;
    }
    const double root = std::copysign(std::sqrt(2 * divergence), tilt);
    const double correction = std::log(information / (2 * divergence)) / (2 * root);
    return {mean_gap, root + std::clamp(correction, -1.0, 1.0),
            mass / total * information * (1 + 1 / stretch) / root};
}

// The tilt that would be right if Y were normal, damped where it is large.
double first_tilt(const Atoms& atoms, double total, double deviate) {
    const double top = atoms.front().value, range = top - atoms.back().value;
    double mean = 0, spread = 0;
    for (const Atom& atom : atoms) mean += atom.alpha / total * ((top - atom.value) / range);
    for (const Atom& atom : atoms) {
        const double deviation = (top - atom.value) / range - mean;
        spread += atom.alpha * deviation * deviation;
    }
    return std::log1p(std::max(deviate, 0.05) / std::sqrt(spread));
}

}  // namespace

double approximate_quantile(const Atoms& atoms, double log_tail) {
    constexpr int kMostSteps = 10;
    const double total = total_alpha(atoms), deviate = normal_deviate(log_tail);
    double tilt = first_tilt(atoms, total, deviate);
    double gap = 0.5;
    for (int i = 0; i < kMostSteps; ++i) {
        const Tilted point = tilted(atoms, total, tilt);
        if (!(point.gap >= 0 && point.gap <= 1)) break;
        gap = point.gap;
        const double miss = deviate - point.deviate;
        if (!(std::abs(miss) * (1 + deviate) > 0.01)) break;
        const double longest = std::max(1.5, tilt);
        tilt += std::clamp(miss / point.slope, -std::max(1.5, tilt / 2), longest);
    }
    return atoms.front().value - gap * (atoms.front().value - atoms.back().value);
}

}  // namespace bu::dirichlet
