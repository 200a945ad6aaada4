#include "dirichlet/quantile.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>

#include "dirichlet/saddlepoint.hpp"
#include "dirichlet/tail.hpp"

namespace bu::dirichlet {
namespace {

constexpr double kTolerance = 1e-13;  // relative, in the tail

// The step from x to the answer, if the Taylor series reaches it to full precision. From a
// saddlepoint start it usually does, so that one integral gives the quantile.
std::optional<double> final_step(const Tail& tail, double log_tail) {
    const double miss = log_tail - tail.log;
    if (std::abs(miss) <= kTolerance / 10) return 0.0;
    if (std::abs(miss) > 1 || std::abs(miss) * tail.series_error > kTolerance) return std::nullopt;
    const double change = std::expm1(miss);
    double step = miss / tail.series[1];
    for (int i = 0; i < 8 && std::abs(step) < 0.25; ++i) {
        double quotient = 0, slope = 0;  // (series - 1) / step, and its derivative
        for (std::size_t j = kTaylorTerms - 1; j > 0; --j) {
            slope = slope * step + quotient;
            quotient = quotient * step + tail.series[j];
        }
        const double correction = (change - quotient * step) / (quotient + slope * step);
        step += correction;
        if (std::abs(correction) > 1e-8 * std::abs(step)) continue;
        const double last_terms = std::abs(tail.series[kTaylorTerms - 2] * step) +
                                  std::abs(tail.series[kTaylorTerms - 1]);
        const double left_out = last_terms * std::pow(std::abs(step), kTaylorTerms - 1);
        if (left_out <= kTolerance) return step * tail.radius;
        break;
    }
    return std::nullopt;
}

// Halley's step for the log odds of the tail, as a function of the log odds of x within the range.
// That function is straight at both ends. NaN where the derivatives say nothing.
double halley_point(const Tail& tail, double log_tail, double x, double bottom, double top) {
    const double below = x - bottom, above = top - x, range = top - bottom;
    const double rest = -std::expm1(tail.log);
    const double miss = log_tail - std::log1p(-std::exp(log_tail)) - tail.log + std::log(rest);
    const double speed = std::min(below, above) / tail.radius * (std::max(below, above) / range);
    const double slope = tail.series[1] / rest * speed;
    if (!(slope < 0) || rest < 1e-10 || tail.series_error > 0.1) return std::nan("");
    const double curvature = 2 * tail.series[2] / tail.series[1] * speed + (1 - 2 * rest) * slope +
                             (above - below) / range;
    const double newton = miss / slope;
    const double step = newton / std::clamp(1 + newton * curvature / 2, 0.5, 2.0);

    if (std::abs(step) < 1) {
        const double growth = std::expm1(step);
        return x + below * (above / range) * (growth / (1 + below / range * growth));
    }
    const double log_odds = std::log(below) - std::log(above) + step;
    const double margin =
        std::exp(std::log(range) - std::abs(log_odds) - std::log1p(std::exp(-std::abs(log_odds))));
    return log_odds < 0 ? bottom + margin : top - margin;
}

// The double with as many doubles between it and `low` as between it and `high`.
double ordinal_middle(double low, double high) {
    const auto half_rank = [](double x) {
        const double size = std::abs(x);
        std::int64_t bits;
        std::memcpy(&bits, &size, sizeof bits);
        return x < 0 ? -bits / 2 : bits / 2;
    };
    const std::int64_t rank = half_rank(low) + half_rank(high), bits = std::abs(rank);
    double size;
    std::memcpy(&size, &bits, sizeof size);
    return rank < 0 ? -size : size;
}

}  // namespace

double point_with_tail(const Atoms& atoms, double log_tail, const Checkpoint& checkpoint) {
    constexpr int kTrustedSteps = 12;
    const double top = atoms.front().value, bottom = atoms.back().value;
    if (atoms.size() == 1 || std::isinf(log_tail)) return top;

    double low = bottom, high = top;
    double x = approximate_quantile(atoms, log_tail);
    // After the trusted steps, every third halves the count of doubles in the bracket.
    for (int i = 0; std::nextafter(low, high) < high; ++i) {
        if (!(x > low)) x = std::nextafter(low, high);
        if (!(x < high)) x = std::nextafter(high, low);
        const Tail tail = tail_above(atoms, x, checkpoint);
        (tail.log > log_tail ? low : high) = x;
        if (const auto step = final_step(tail, log_tail)) return std::clamp(x + *step, low, high);

        x = halley_point(tail, log_tail, x, bottom, top);
        if (i >= kTrustedSteps && i % 3 == 0) {
            x = ordinal_middle(low, high);
        } else if (!(x >= low && x <= high)) {
            x = low + (high - low) / 2;
        }
    }
    return high;
}

}  // namespace bu::dirichlet
