#pragma once

#include <utility>
#include <vector>

#include "dirichlet/atoms.hpp"

namespace bu {

// The law of Y = sum(w * values), where w ~ Dirichlet(alpha). Immutable, so threads may share one.
// Bad arguments, NaN among them, throw InputError.
class DirichletSum {
  public:
    using Checkpoint = dirichlet::Checkpoint;

    static constexpr double kLeastAlpha = 1e-300;  // other than 0
    static constexpr double kGreatestTotalAlpha = 1e15;

    DirichletSum(std::vector<double> alpha, std::vector<double> values);

    double mean() const { return mean_; }
    double deviation() const;

    // log P(Y > x), and log P(Y <= x).
    double logsf(double x, const Checkpoint& checkpoint = {}) const;
    double logcdf(double x, const Checkpoint& checkpoint = {}) const;

    // The x with logsf(x) = log_tail, and the x with logcdf(x) = log_tail. Both are finite, and
    // within the range of the values whose alpha is positive.
    double upper_quantile(double log_tail, const Checkpoint& checkpoint = {}) const;
    double lower_quantile(double log_tail, const Checkpoint& checkpoint = {}) const;

    // The least divergence from alpha / sum(alpha) to weights whose mean is at least x.
    double kinf(double x) const;

    // Lower and upper bounds on P(Y >= x). The lower is 0 where its theorem does not apply.
    std::pair<double, double> crossing_bounds(double x) const;

  private:
    struct LogTails {
        double below;
        double above;
    };
    LogTails log_tails(double x, const Checkpoint& checkpoint) const;

    dirichlet::Atoms atoms_;
    dirichlet::Atoms mirrored_;  // those of -Y
    double total_alpha_;
    double mean_;
    double greatest_value_;  // over all atoms, those with alpha = 0 included
    bool has_lower_bound_;
};

}  // namespace bu
