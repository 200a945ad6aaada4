#include "dirichlet/tail.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dirichlet/beta.hpp"
#include "dirichlet/contour.hpp"

namespace bu::dirichlet {
namespace {

// An integral may be this much smaller than its terms before it is done another way.
constexpr double kMostCancellation = 3e3;

// The total alpha of the atoms that are peeled off together.
constexpr double kLightAlpha = 0.01;

double log_sum(double a, double b) {
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

double log_value(const Integral& integral) {
    return integral.log_scale + std::log(std::max(integral.series[0], 1e-17 * integral.magnitude));
}

std::size_t count_light_atoms(const Atoms& atoms, double x) {
    std::size_t count = 0;
    for (double total = 0; atoms[count].value > x; ++count) {
        total += atoms[count].alpha;
        if (total > kLightAlpha) break;
    }
    return count;
}

bool cancels(const Integral& integral) {
    return integral.magnitude > kMostCancellation * integral.series[0];
}

// A tail that is owed to top atoms of tiny alpha is that much smaller than its integrand. So their
// share is integrated apart, and added to the tail of the law without them.
double log_tail_by_peeling(Atoms atoms, double x, Integral whole, const Checkpoint& checkpoint) {
    double log_tail = -std::numeric_limits<double>::infinity();
    while (std::size_t light = count_light_atoms(atoms, x)) {
        // A share cancels in its turn if its top atoms are far lighter than its others.
        Integral share = integrate(atoms, x, light, checkpoint);
        while (light > 1 && cancels(share)) share = integrate(atoms, x, light /= 2, checkpoint);
        log_tail = log_sum(log_tail, log_value(share));
        atoms.erase(atoms.begin(), atoms.begin() + static_cast<std::ptrdiff_t>(light));
        if (atoms.front().value <= x) return log_tail;
        whole = integrate(atoms, x, 0, checkpoint);
        const bool negligible = whole.log_scale + std::log(whole.magnitude) < log_tail;
        if (negligible || !cancels(whole)) break;
    }
    return log_sum(log_tail, log_value(whole));
}

}  // namespace

Tail tail_above(const Atoms& atoms, double x, const Checkpoint& checkpoint) {
    if (suits_beta(atoms)) return beta_tail(atoms[0], atoms[1], x);
    const Integral whole = integrate(atoms, x, 0, checkpoint);
    Tail tail{log_value(whole), whole.radius, whole.series, 0};
    double value = whole.series[0];
    if (cancels(whole)) {
        tail.log = log_tail_by_peeling(atoms, x, whole, checkpoint);
        value = std::exp(tail.log - whole.log_scale);
        tail.series_error = kContourTolerance * whole.magnitude / value;
    }
    for (double& term : tail.series) term /= value;
    tail.series[0] = 1;
    tail.log = std::min(tail.log, 0.0);
    return tail;
}

}  // namespace bu::dirichlet
