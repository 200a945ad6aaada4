#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace bu::bayesian_trees {

// How well one Dirichlet-multinomial distribution explains the offsets seen in a set of rows.
//
// A tally is three runs of `width` weights, by rising offset: those seen exactly, those cut off
// at the variable's lowest value (the offset was this or less), and those cut off at its highest.
class DirichletMultinomial {
  public:
    struct Fit {
        double evidence;  // log marginal likelihood
        double strength;  // the prior count that gives it
    };

    // `prior` is the share of each offset. It need not sum to 1.
    explicit DirichletMultinomial(std::vector<double> prior);

    std::size_t width() const { return prior_.size(); }
    Fit fit(const double* tally);

    // After `fit`: the weight of each offset, with the rows cut off shared out.
    const std::vector<double>& counts() const { return counts_; }

  private:
    using Terms = std::array<double, 3>;  // of the evidence, for each strength
    // A search over splits meets the same small counts again and again.
    struct Remembered {
        double count = 0;
        Terms terms{};
    };

    double share_out(const double* tally);

    std::vector<double> prior_, prior_log_gamma_, counts_, probabilities_, below_, above_;
    std::vector<Remembered> remembered_;
    long fits_ = 0;
};

}  // namespace bu::bayesian_trees
