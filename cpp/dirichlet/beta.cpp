#include "dirichlet/beta.hpp"

#include <algorithm>
#include <cmath>

namespace bu::dirichlet {
namespace {

constexpr double kLogRootTwoPi = 0.91893853320467274178;

// log Gamma(z) less Stirling's formula. std::lgamma would write to a global.
double stirling_error(double z) {
    if (z < 16) return std::log(std::tgamma(z)) - (z - 0.5) * std::log(z) + z - kLogRootTwoPi;
    const double w = 1 / (z * z);
    return (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w * (1.0 / 1680 - w / 1188)))) / z;
}

// log(part / whole / mean), where that ratio is 1 + excess, and the quotient may underflow.
double log_ratio(double excess, double part, double whole, double mean) {
    if (excess > -0.5) return std::log1p(excess);
    const double share = part / whole;
    return share > 1e-300 ? std::log(share / mean)
                          : std::log(part) - std::log(whole) - std::log(mean);
}

// The regularised incomplete Beta function I_u(a, b), divided by u^a (1 - u)^b / B(a, b), from
// the continued fraction DLMF 8.17.22. Quick for u < (a + 1) / (a + b + 2).
double continued_fraction(double a, double b, double u) {
    constexpr int kMostPairs = 2000;
    // The last two convergents' numerators and denominators, scaled so the last denominator is 1.
    double numerator = 1, numerator_before = 0, denominator_before = 1;
    for (int pair = 0; pair < kMostPairs; ++pair) {
        const double m = pair;
        const double odd = -(a + m) * (a + b + m) * u / ((a + 2 * m) * (a + 2 * m + 1));
        const double even = (m + 1) * (b - m - 1) * u / ((a + 2 * m + 1) * (a + 2 * m + 2));
        const double odd_numerator = numerator + odd * numerator_before;
        const double odd_denominator = 1 + odd * denominator_before;
        const double scale = 1 / (odd_denominator + even);
        const double next = (odd_numerator + even * numerator) * scale;
        const bool settled = std::abs(next - numerator) <= 1e-15 * next;
        numerator = next;
        numerator_before = odd_numerator * scale;
        denominator_before = odd_denominator * scale;
        if (settled && pair > 0) break;
    }
    return numerator / a;
}

}  // namespace

bool suits_beta(const Atoms& atoms) {
    return atoms.size() == 2 && std::min(atoms[0].alpha, atoms[1].alpha) >= 0.005 &&
           atoms[0].alpha + atoms[1].alpha <= 2e4;
}

// The top atom's weight is Beta(a, b), and Y > x when that weight is above u.
Tail beta_tail(const Atom& top, const Atom& bottom, double x) {
    const double a = top.alpha, b = bottom.alpha, total = a + b;
    const double below = x - bottom.value, above = top.value - x, range = top.value - bottom.value;
    const double u = below / range, v = above / range;

    // log(u^a v^b / B(a, b)), arranged about the mean so that no large terms cancel.
    const double excess = b * u - a * v;
    const double log_kernel = a * log_ratio(excess / a, below, range, a / total) +
                              b * log_ratio(-excess / b, above, range, b / total) +
                              0.5 * std::log(a * b / total) - kLogRootTwoPi +
                              stirling_error(total) - stirling_error(a) - stirling_error(b);

    Tail tail{0, std::min(below, above), {1}, 0};
    tail.log = v < (b + 1) / (total + 2)
                   ? log_kernel + std::log(continued_fraction(b, a, v))
                   : std::log1p(-std::exp(log_kernel) * continued_fraction(a, b, u));

    // The density is proportional to (1 + p step)^(a - 1) (1 - q step)^(b - 1), whose differential
    // equation gives each coefficient from the two before it.
    const double p = tail.radius / below, q = tail.radius / above;
    double before = 0, density = (p + q) * std::exp(log_kernel - tail.log);
    for (std::size_t j = 1; j < kTaylorTerms; ++j) {
        const double k = static_cast<double>(j);
        tail.series[j] = -density / k;
        const double next = ((a - k) * p - (b - k) * q) * density - (total - k) * p * q * before;
        before = density;
        density = next / k;
    }
    return tail;
}

}  // namespace bu::dirichlet
