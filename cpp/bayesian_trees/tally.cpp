#include "bayesian_trees/tally.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bu::bayesian_trees {
namespace {

// From a rule that nearly always holds to a small shift in the parent's probabilities.
constexpr double kStrengths[] = {0.1, 2, 16};
constexpr int kRounds = 4;
constexpr std::size_t kRemembered = 64;  // counts of each offset

// Stirling's series, to 1e-7. The library's lgamma is slower, and writes a global sign.
double log_gamma(double x) {
    double product = 1;
    for (; x < 6; x += 1) product *= x;
    const double series = (1.0 / 12 - 1 / (360 * x * x)) / x;
    const double shifted = (x - 0.5) * std::log(x) - x + 0.9189385332046727 + series;
    return product == 1 ? shifted : shifted - std::log(product);
}

const double of_strengths[] = {log_gamma(kStrengths[0]), log_gamma(kStrengths[1]),
                               log_gamma(kStrengths[2])};

}  // namespace

DirichletMultinomial::DirichletMultinomial(std::vector<double> prior)
    : prior_(std::move(prior)),
      counts_(width()),
      probabilities_(width()),
      below_(width()),
      above_(width()) {
    for (const double strength : kStrengths) {
        for (const double share : prior_) prior_log_gamma_.push_back(log_gamma(strength * share));
    }
}

DirichletMultinomial::Fit DirichletMultinomial::fit(const double* tally) {
    const double entropy = share_out(tally);
    if (++fits_ == 2) remembered_.resize(width() * kRemembered);
    double total = 0;
    Terms evidence;
    for (std::size_t k = 0; k < evidence.size(); ++k) evidence[k] = entropy + of_strengths[k];
    for (std::size_t i = 0; i < width(); ++i) {
        const double count = counts_[i];
        if (!(count > 0)) continue;
        total += count;
        Remembered once;
        const auto place = static_cast<std::size_t>(std::min(count, 1e9)) % kRemembered;
        Remembered& known = remembered_.empty() ? once : remembered_[i * kRemembered + place];
        if (std::exchange(known.count, count) != count) {
            for (std::size_t k = 0; k < evidence.size(); ++k) {
                known.terms[k] = log_gamma(count + kStrengths[k] * prior_[i]) -
                                 prior_log_gamma_[k * width() + i];
            }
        }
        for (std::size_t k = 0; k < evidence.size(); ++k) evidence[k] += known.terms[k];
    }
    Fit best{-HUGE_VAL, 0};
    for (std::size_t k = 0; k < evidence.size(); ++k) {
        evidence[k] -= log_gamma(total + kStrengths[k]);
        if (evidence[k] > best.evidence) best = {evidence[k], kStrengths[k]};
    }
    return best;
}

// Turnbull's iteration. It returns the entropy of the sharing, which makes the evidence of the
// completed counts that of the rows as seen (Cheeseman and Stutz).
double DirichletMultinomial::share_out(const double* tally) {
    const std::size_t size = width();
    const double *const low = tally + size, *const high = low + size;
    bool cut = false;
    for (std::size_t i = 0; i < size; ++i) {
        counts_[i] = tally[i];
        cut |= low[i] + high[i] > 0;
    }
    if (!cut) return 0;
    for (int round = 0; round < kRounds; ++round) {
        double sum = 0;
        for (std::size_t i = 0; i < size; ++i) {
            probabilities_[i] = counts_[i] + prior_[i];
            below_[i] = sum += probabilities_[i];
        }
        double claim = sum = 0;
        for (std::size_t i = size; i-- > 0;) {
            above_[i] = sum += probabilities_[i];
            claim += low[i] / below_[i];
            counts_[i] = tally[i] + claim * probabilities_[i];
        }
        claim = 0;
        for (std::size_t i = 0; i < size; ++i) {
            claim += high[i] / above_[i];
            counts_[i] += claim * probabilities_[i];
        }
    }
    double entropy = 0;
    for (std::size_t i = 0; i < size; ++i) {
        if (low[i] > 0) entropy += low[i] * std::log(below_[i]);
        if (high[i] > 0) entropy += high[i] * std::log(above_[i]);
        if (counts_[i] > tally[i]) entropy -= (counts_[i] - tally[i]) * std::log(probabilities_[i]);
    }
    return entropy;
}

}  // namespace bu::bayesian_trees
