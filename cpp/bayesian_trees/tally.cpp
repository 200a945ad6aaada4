#include "bayesian_trees/tally.hpp"

#include <cmath>
#include <utility>

namespace bu::bayesian_trees {
namespace {

// From a rule that nearly always holds to a small shift in the parent's probabilities.
constexpr double kStrengths[] = {0.1, 2, 16};
constexpr int kRounds = 4;

// Stirling's series, to 1e-7. The library's lgamma is slower, and writes a global sign.
double log_gamma(double x) {
    double product = 1;
    for (; x < 6; x += 1) product *= x;
    const double series = (1.0 / 12 - 1 / (360 * x * x)) / x;
    const double shifted = (x - 0.5) * std::log(x) - x + 0.9189385332046727 + series;
    return product == 1 ? shifted : shifted - std::log(product);
}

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
    Fit best{-HUGE_VAL, 0};
    const double* known = prior_log_gamma_.data();
    for (const double strength : kStrengths) {
        double total = 0, evidence = entropy + log_gamma(strength);
        for (std::size_t i = 0; i < width(); ++i, ++known) {
            total += counts_[i];
            if (counts_[i] > 0) evidence += log_gamma(counts_[i] + strength * prior_[i]) - *known;
        }
        evidence -= log_gamma(total + strength);
        if (evidence > best.evidence) best = {evidence, strength};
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
