#include "dirichlet/dirichlet_sum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dirichlet/cumulant.hpp"
#include "dirichlet/quantile.hpp"
#include "dirichlet/tail.hpp"
#include "support/error.hpp"
#include "support/numbers.hpp"

namespace bu {
namespace {

using dirichlet::Atom;
using dirichlet::Atoms;

Atoms checked_atoms(const std::vector<double>& alpha, const std::vector<double>& values) {
    if (alpha.size() != values.size()) {
        refuse("alpha and values must have the same length, not ", alpha.size(), " and ",
               values.size());
    }
    if (alpha.empty()) refuse("alpha and values are empty: at least one atom is needed");
    Atoms atoms(alpha.size());
    for (std::size_t i = 0; i < atoms.size(); ++i) {
        if (std::isnan(alpha[i])) refuse("alpha[", i, "] is NaN");
        if (std::isnan(values[i])) refuse("values[", i, "] is NaN");
        if (std::isinf(alpha[i])) refuse("alpha[", i, "] must be finite, not ", alpha[i]);
        if (std::isinf(values[i])) refuse("values[", i, "] must be finite, not ", values[i]);
        if (alpha[i] < 0) refuse("alpha[", i, "] is negative: ", alpha[i]);
        if (alpha[i] > 0 && alpha[i] < DirichletSum::kLeastAlpha) {
            refuse("alpha[", i, "] must be 0 or at least ", DirichletSum::kLeastAlpha, ", not ",
                   alpha[i]);
        }
        atoms[i] = {alpha[i], values[i]};
    }
    return atoms;
}

// Atoms that tie act as one, with the sum of their alphas.
void sort_and_merge(Atoms& atoms) {
    std::sort(atoms.begin(), atoms.end(), [](const Atom& a, const Atom& b) {
        return a.value != b.value ? a.value > b.value : a.alpha < b.alpha;
    });
    std::size_t last = 0;
    for (std::size_t i = 1; i < atoms.size(); ++i) {
        if (atoms[i].value == atoms[last].value) {
            atoms[last].alpha += atoms[i].alpha;
        } else {
            atoms[++last] = atoms[i];
        }
    }
    atoms.resize(last + 1);
}

// The assumptions of the anti-concentration theorem of Tiapkin et al. (2022), but for those on x.
bool lower_bound_applies(const Atoms& atoms, double total) {
    const Atom& top = atoms.front();
    const auto is_whole = [](const Atom& atom) { return atom.alpha == std::floor(atom.alpha); };
    return atoms.size() > 1 && total >= 2 * top.alpha && atoms.back().value >= 0 &&
           atoms[1].value < top.value / 2 && std::all_of(atoms.begin(), atoms.end(), is_whole) &&
           top.alpha >= 698.361 + std::log(total) / std::log(17.0 / 16);
}

// The mean as a value and a correction to it, which keeps its digits under a huge offset.
std::pair<double, double> split_mean(const Atoms& atoms, double total) {
    const auto lighter = [](const Atom& a, const Atom& b) { return a.alpha < b.alpha; };
    const double origin = std::max_element(atoms.begin(), atoms.end(), lighter)->value;
    double shift = 0;
    for (const Atom& atom : atoms) shift += atom.alpha / total * (atom.value - origin);
    return {origin, shift};
}

// log(1 - p) from log(p).
double log_complement(double log_p) {
    return log_p > -0.5 ? std::log(-std::expm1(log_p)) : std::log1p(-std::exp(log_p));
}

void check_point(double x) {
    if (std::isnan(x)) refuse("x is NaN");
}

// Solves for the smaller of the two tails, which is the one known to full relative precision.
double quantile(const Atoms& atoms, const Atoms& mirrored, double log_tail,
                const dirichlet::Checkpoint& checkpoint) {
    if (!(log_tail <= 0)) refuse("the log of a tail must be at most 0, not ", log_tail);
    if (log_tail <= std::log(0.5)) return dirichlet::point_with_tail(atoms, log_tail, checkpoint);
    return 0 - dirichlet::point_with_tail(mirrored, log_complement(log_tail), checkpoint);
}

}  // namespace

DirichletSum::DirichletSum(std::vector<double> alpha, std::vector<double> values)
    : atoms_(checked_atoms(alpha, values)) {
    sort_and_merge(atoms_);
    total_alpha_ = dirichlet::total_alpha(atoms_);
    if (total_alpha_ == 0) refuse("alpha is all zero: at least one entry must be positive");
    if (total_alpha_ > kGreatestTotalAlpha) {
        refuse("alpha must sum to at most ", kGreatestTotalAlpha, ", not ", total_alpha_);
    }
    greatest_value_ = atoms_.front().value;
    if (std::isinf(greatest_value_ - atoms_.back().value)) {
        refuse("the range of values must be finite, but ", greatest_value_, " less ",
               atoms_.back().value, " overflows");
    }
    has_lower_bound_ = lower_bound_applies(atoms_, total_alpha_);

    const auto is_absent = [](const Atom& atom) { return atom.alpha == 0; };
    atoms_.erase(std::remove_if(atoms_.begin(), atoms_.end(), is_absent), atoms_.end());
    mirrored_.assign(atoms_.rbegin(), atoms_.rend());
    for (Atom& atom : mirrored_) atom.value = -atom.value;
    const auto [origin, shift] = split_mean(atoms_, total_alpha_);
    mean_ = origin + shift;
}

double DirichletSum::deviation() const {
    const auto [origin, shift] = split_mean(atoms_, total_alpha_);
    double spread = 0;
    for (const Atom& atom : atoms_) {
        const double weight = std::sqrt(atom.alpha) / std::sqrt(total_alpha_);
        spread = std::hypot(spread, weight * (atom.value - origin - shift));
    }
    return spread / std::sqrt(total_alpha_ + 1);
}

DirichletSum::LogTails DirichletSum::log_tails(double x, const Checkpoint& checkpoint) const {
    check_point(x);
    if (x >= atoms_.front().value) return {0, -kInfinity};
    if (x <= atoms_.back().value) return {-kInfinity, 0};
    const auto from_side = [&](bool upper) -> LogTails {
        const double direct =
            dirichlet::tail_above(upper ? atoms_ : mirrored_, upper ? x : -x, checkpoint).log;
        const double other = log_complement(direct);
        return upper ? LogTails{other, direct} : LogTails{direct, other};
    };
    // The tail away from the mean is the small one, unless the law is very skewed.
    const bool upper = x >= mean_;
    const LogTails tails = from_side(upper);
    return (upper ? tails.above : tails.below) < std::log(0.9) ? tails : from_side(!upper);
}

double DirichletSum::logsf(double x, const Checkpoint& checkpoint) const {
    return log_tails(x, checkpoint).above;
}

double DirichletSum::logcdf(double x, const Checkpoint& checkpoint) const {
    return log_tails(x, checkpoint).below;
}

double DirichletSum::upper_quantile(double log_tail, const Checkpoint& checkpoint) const {
    return quantile(atoms_, mirrored_, log_tail, checkpoint);
}

double DirichletSum::lower_quantile(double log_tail, const Checkpoint& checkpoint) const {
    return 0 - quantile(mirrored_, atoms_, log_tail, checkpoint);
}

double DirichletSum::kinf(double x) const {
    check_point(x);
    const auto [origin, shift] = split_mean(atoms_, total_alpha_);
    if (x <= atoms_.back().value) return 0;
    if (x >= greatest_value_) return kInfinity;
    if (x - origin <= shift) return 0;
    const dirichlet::Cumulant cumulant(atoms_, x, greatest_value_);
    return std::max(0.0, -cumulant(cumulant.minimiser()) / total_alpha_);
}

std::pair<double, double> DirichletSum::crossing_bounds(double x) const {
    const double upper = std::exp(-total_alpha_ * kinf(x));
    const bool applies = has_lower_bound_ && x > mean_;
    return {applies ? upper / std::pow(total_alpha_, 1.5) : 0, upper};
}

}  // namespace bu
