// The integrand's singularities all lie on the real axis: a pole at 0, and a branch point at
// 1 / offset for each atom. The path is a polygon that follows the steepest descent from the
// saddle, where the integrand does not oscillate, but stays 45 degrees off that axis. Each side is
// one Gauss-Legendre panel. The lower half of the path mirrors the upper, so the tail is the
// imaginary part of the upper half's integral, over pi.
//
// The same nodes give the tail near x, since moving x by `shift` multiplies the integrand by
// (1 - t * shift)^(sum(alpha) - 1): the Taylor series needs only the integrand's moments in t.

#include "dirichlet/contour.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "dirichlet/chebyshev.hpp"
#include "dirichlet/complex.hpp"
#include "dirichlet/cumulant.hpp"
#include "dirichlet/gauss.hpp"

namespace bu::dirichlet {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMostFall = 32;      // of the integrand's logarithm, along one panel
constexpr double kSeriesRatio = 0.3;  // of the farthest singularity to t, where the series starts
constexpr std::size_t kMostSeriesTerms = 64;
constexpr int kMostPanels = 5000;  // the whole range of doubles takes about 1,000
constexpr int kMostRetries = 30;

// An atom's factor of the integrand, seen from the path's current corner t: a further step
// multiplies it by (1 - step * nearness)^-alpha.
struct Factor {
    double alpha;
    double offset;
    Complex nearness;
};

// The cumulant at a point, less its value at the saddle, and the peeled atoms' part apart.
struct Exponent {
    Complex kept;
    Complex peeled;
};

struct Panel {
    Complex side;
    NodeValues terms;
    double magnitude = 0;
    double error;
    Exponent at_end;
};

class Path {
  public:
    Path(const Atoms& atoms, double x, std::size_t peeled, const Checkpoint& checkpoint);
    Integral integrate();

  private:
    void arrive();
    Complex peeled_factor(Complex exponent) const;
    Complex integrand() const;
    Complex descent(Complex step) const;
    double clearance(Complex direction, double digits) const;
    double series_start() const;
    Panel next_panel(double digits, double longest) const;
    Panel evaluate(Complex side, double digits) const;
    void advance(const Panel& panel);
    void add_series_remainder();
    void add_peeled_remainder();
    double shifted_total(double shift) const;

    const Atoms& atoms_;
    const double x_;
    const std::size_t peeled_;
    const Checkpoint& checkpoint_;
    double total_alpha_ = 0;  // of the atoms not at x, since those at x have no factor
    double peeled_alpha_ = 0;
    double log_scale_ = 0;
    double radius_ = kInfinity;

    // Offsets are (value - x) * 2^power_, rescaled at each corner to keep |t| near 1. So a path
    // may cross more orders of magnitude than a double holds.
    int power_ = 0;
    Complex t_;
    Exponent exponent_{};
    std::vector<Factor> factors_;
    double slope_ = 0;      // |K'(t)|
    double curvature_ = 0;  // a bound on |K''(t)|

    std::array<double, kTaylorTerms> moments_{};  // of t * radius
    double magnitude_ = 0;
};

Path::Path(const Atoms& atoms, double x, std::size_t peeled, const Checkpoint& checkpoint)
    : atoms_(atoms), x_(x), peeled_(peeled), checkpoint_(checkpoint) {
    // The barrier keeps the start clear of a weak branch point, at the price of one factor of e.
    const Atom& top = atoms.front();
    const Cumulant cumulant(atoms, x, top.value);
    const double saddle = cumulant.minimiser(1, std::max(0.0, 1 - top.alpha));
    log_scale_ = cumulant(saddle);
    power_ = -std::ilogb(top.value - x);
    t_ = saddle / std::ldexp(top.value - x, power_);

    for (const Atom& atom : atoms) {
        radius_ = std::min(radius_, std::abs(atom.value - x));
        if (atom.value != x) total_alpha_ += atom.alpha;
    }
    for (std::size_t i = 0; i < peeled; ++i) {
        const double offset = (atoms[i].value - x) / (top.value - x);
        peeled_alpha_ += atoms[i].alpha;
        exponent_.peeled -= atoms[i].alpha * std::log1p(-saddle * offset);
    }
    if (peeled > 0) log_scale_ += std::log(peeled_alpha_) - exponent_.peeled.real();
    factors_.reserve(atoms.size());
    arrive();
}

void Path::arrive() {
    const int growth = std::ilogb(size(t_));
    t_ *= std::ldexp(1.0, -growth);
    power_ += growth;
    factors_.clear();
    Complex slope = 0;
    curvature_ = 0;
    for (const Atom& atom : atoms_) {
        if (atom.value == x_) continue;
        const double offset =
            std::clamp(std::ldexp(atom.value - x_, power_), -kGreatestOffset, kGreatestOffset);
        const Complex nearness = offset * inverse(1.0 - t_ * offset);
        factors_.push_back({atom.alpha, offset, nearness});
        slope += atom.alpha * nearness;
        curvature_ += atom.alpha * square(nearness);
    }
    slope_ = modulus(slope);
}

Complex Path::peeled_factor(Complex exponent) const {
    return exp_minus_one(exponent) / peeled_alpha_;
}

// The integrand times t, at the corner.
Complex Path::integrand() const {
    const Complex kept = exponential(exponent_.kept);
    return peeled_ == 0 ? kept : kept * peeled_factor(exponent_.peeled);
}

// The direction of steepest descent at t + step, turned to within 45 degrees of straight up.
Complex Path::descent(Complex step) const {
    Complex slope = -inverse(t_ + step);
    for (const Factor& factor : factors_) {
        slope +=
            factor.alpha * product(factor.nearness, inverse(1.0 - product(step, factor.nearness)));
    }
    const Complex direction(std::clamp(-slope.real() / slope.imag(), -1.0, 1.0), 1);
    return direction / modulus(direction);
}

// The longest panel that has no singularity inside the Bernstein ellipse on which the rule gains
// a factor of exp(digits).
double Path::clearance(Complex direction, double digits) const {
    const double axis = std::cosh(digits / (2 * kGaussNodes));
    const auto crowding = [&](Complex nearness) {
        const double squared = square(nearness);
        if (squared < 1e-200) return 0.0;
        return squared / (axis * std::sqrt(squared) - product(nearness, direction).real());
    };
    double worst = crowding(-inverse(t_));
    for (const Factor& factor : factors_) worst = std::max(worst, crowding(factor.nearness));
    return 2 / ((axis * axis - 1) * worst);
}

// The |t| beyond which the rest of the path is integrated in closed form.
double Path::series_start() const {
    double farthest = 0, weighted = 0;
    for (const Factor& factor : factors_) {
        const double distance = 1 / std::abs(factor.offset);
        farthest = std::max(farthest, distance);
        weighted += factor.alpha * distance;
    }
    const double start = std::max(farthest / kSeriesRatio, weighted / 2);
    return peeled_ == 0 ? start : start / kContourTolerance;
}

Panel Path::next_panel(double digits, double longest) const {
    const Complex up(0, 1);
    const double fall_length =
        2 * kMostFall / (slope_ + std::sqrt(slope_ * slope_ + 2 * kMostFall * curvature_));
    double length = std::min(fall_length, longest);
    for (int retry = 0;; ++retry) {
        const Complex direction = descent(up * (std::min(length, clearance(up, digits)) / 3));
        length = std::min(length, clearance(direction, digits));
        const Panel panel = evaluate(length * direction, digits);
        const bool climbs = (panel.at_end.kept - exponent_.kept).real() > 3;
        const bool accurate = panel.error <= kContourTolerance * (magnitude_ + panel.magnitude);
        if ((accurate && !climbs) || retry == kMostRetries) return panel;
        length *= 0.6;
    }
}

Panel Path::evaluate(Complex side, double digits) const {
    const double tolerance = std::exp(-digits - 2);
    const auto sum_logs = [&](std::size_t first, std::size_t end) {
        LogSeries series(tolerance);
        for (std::size_t i = first; i < end; ++i) {
            if (i % 4096 == 4095 && checkpoint_) checkpoint_();
            series.add(factors_[i].alpha, product(side, factors_[i].nearness));
        }
        return series;
    };
    Panel panel;
    panel.side = side;
    panel.at_end = exponent_;

    const LogSeries kept = sum_logs(peeled_, factors_.size());
    panel.at_end.kept += kept.at_end();
    NodeValues values = exp_minus_one(kept.at_nodes());
    for (double& real : values.real) real += 1;
    if (peeled_ > 0) {
        const LogSeries peeled = sum_logs(0, peeled_);
        panel.at_end.peeled += peeled.at_end();
        const NodeValues changes = peeled.at_nodes();
        for (std::size_t n = 0; n < kGaussNodes; ++n) {
            values.set(n, values[n] * peeled_factor(exponent_.peeled + changes[n]));
        }
    }

    const auto& rule = gauss_rule();
    const Complex unit = exponential(exponent_.kept) * side;
    for (std::size_t n = 0; n < kGaussNodes; ++n) {
        const Complex weight = rule[n].weight * inverse(t_ + rule[n].position * side);
        panel.terms.set(n, product(product(values[n], unit), weight));
    }
    std::array<Complex, 2> highest{};
    for (std::size_t n = 0; n < kGaussNodes; ++n) {
        const Complex term = panel.terms[n];
        panel.magnitude += size(term);
        for (std::size_t k = 0; k < highest.size(); ++k) highest[k] += rule[n].highest[k] * term;
    }
    // The rule is exact to twice the degree of these coefficients, so its error is their square.
    const double unresolved = std::max(size(highest[0]), size(highest[1]));
    panel.error = unresolved > 0 ? unresolved * (unresolved / panel.magnitude) : 0;
    return panel;
}

void Path::advance(const Panel& panel) {
    const double radius = std::min(std::ldexp(radius_, power_), kGreatestOffset);
    // Im(term * z^j) obeys a real recurrence, as z is a root of a real quadratic.
    const auto& rule = gauss_rule();
    std::array<double, kGaussNodes> trace, norm, next, current = panel.terms.imag;
    for (std::size_t n = 0; n < kGaussNodes; ++n) {
        const Complex z = (t_ + rule[n].position * panel.side) * radius;
        trace[n] = 2 * z.real();
        norm[n] = square(z);
        next[n] = product(panel.terms[n], z).imag();
    }
    for (double& moment : moments_) {
        moment += std::reduce(current.begin(), current.end());
        for (std::size_t n = 0; n < kGaussNodes; ++n) {
            const double after = trace[n] * next[n] - norm[n] * current[n];
            current[n] = next[n];
            next[n] = after;
        }
    }
    magnitude_ += panel.magnitude;
    t_ += panel.side;
    exponent_ = panel.at_end;
    arrive();
}

// sum(alpha) + shift, but never 0. A moment's pole there meets a zero of its binomial coefficient,
// and a stand-in lets the two cancel.
double Path::shifted_total(double shift) const {
    return total_alpha_ + shift != 0 ? total_alpha_ + shift : 1e-100;
}

// Past every singularity, exp(K(t)) is t^-sum(alpha) times a power series in 1 / t, which is
// integrated term by term. That continues the moments that diverge, too.
void Path::add_series_remainder() {
    const double distance = modulus(t_);
    std::array<double, kMostSeriesTerms> power_sums{}, coefficients{1};
    double ratio = 0, weighted = 0;
    for (const Factor& factor : factors_) {
        const double size = 1 / std::abs(factor.offset * distance);
        ratio = std::max(ratio, size);
        weighted += factor.alpha * size;
    }
    std::size_t count = 1;
    for (double bound = 1; count < kMostSeriesTerms && (count < kTaylorTerms || bound > 1e-15);) {
        const double k = static_cast<double>(count++);
        bound *= (weighted + k * ratio) / (k + 1);
    }
    for (const Factor& factor : factors_) {
        const double base = 1 / (factor.offset * distance);
        double term = factor.alpha;
        for (std::size_t k = 1; k < count; ++k) power_sums[k] += term *= base;
    }

    std::array<Complex, kMostSeriesTerms> terms{1};
    const Complex turn = std::conj(t_) / distance;
    Complex phase = 1, at_corner = 1;
    for (std::size_t k = 1; k < count; ++k) {
        double sum = 0;
        for (std::size_t i = 0; i < k; ++i) sum += power_sums[k - i] * coefficients[i];
        coefficients[k] = sum / static_cast<double>(k);
        phase *= turn;
        at_corner += terms[k] = coefficients[k] * phase;
    }

    std::array<double, kMostSeriesTerms + kTaylorTerms> reciprocals;
    for (std::size_t k = 0; k < count + kTaylorTerms; ++k) {
        reciprocals[k] = 1 / shifted_total(static_cast<double>(k) - kTaylorTerms);
    }
    const Complex z = t_ * std::min(std::ldexp(radius_, power_), kGreatestOffset);
    Complex leading = integrand() * inverse(at_corner);
    for (std::size_t j = 0; j < kTaylorTerms; ++j, leading *= z) {
        Complex sum = 0;
        for (std::size_t k = 0; k < count; ++k) sum += terms[k] * reciprocals[kTaylorTerms + k - j];
        moments_[j] += (leading * sum).imag();
    }
}

// The difference of two such series would cancel, so a peeled path goes on until the first term
// of each is enough.
void Path::add_peeled_remainder() {
    double kept_alpha = 0;
    for (std::size_t i = peeled_; i < factors_.size(); ++i) kept_alpha += factors_[i].alpha;
    const double kept = exponential(exponent_.kept).imag() / kept_alpha;
    moments_[0] += (integrand().imag() - kept) / total_alpha_;
}

Integral Path::integrate() {
    const double all_digits = -std::log(kContourTolerance);
    double digits = all_digits;
    for (int panels = 0; panels < kMostPanels; ++panels) {
        const double distance = modulus(t_), start = series_start();
        if (distance >= start) {
            peeled_ == 0 ? add_series_remainder() : add_peeled_remainder();
            break;
        }
        advance(next_panel(digits, start + distance));
        const double remainder = size(integrand()) / std::max(1.0, slope_ * modulus(t_));
        if (!(remainder > kContourTolerance * magnitude_)) break;
        digits = std::clamp(all_digits + 2 + std::log(remainder / magnitude_), 12.0, all_digits);
    }

    Integral integral{log_scale_, radius_, {}, magnitude_ / kPi};
    double binomial = 1 / kPi;
    for (std::size_t j = 0; j < kTaylorTerms; ++j) {
        integral.series[j] = binomial * moments_[j];
        const double k = static_cast<double>(j + 1);
        binomial *= -shifted_total(-k) / k;
    }
    return integral;
}

}  // namespace

Integral integrate(const Atoms& atoms, double x, std::size_t peeled, const Checkpoint& checkpoint) {
    return Path(atoms, x, peeled, checkpoint).integrate();
}

}  // namespace bu::dirichlet
