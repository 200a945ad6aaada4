#pragma once

#include <cstdint>
#include <vector>

#include "bayesian_trees/tree.hpp"

namespace bu::bayesian_trees {

// Partial outcomes, each taken one variable further.
struct Branches {
    std::vector<std::int32_t> row, value;
    std::vector<double> probability;
};

// A normal distribution for each row, rounded and censored at the variable's ends, which has
// `share` of the prediction beside the trees.
struct NormalMixture {
    const double *centre, *deviation;
    double share;
};

// The mean of a few trees' predictions for one variable.
struct Forest {
    std::vector<Tree> trees;
    int size;

    // The probability that each row's variable takes the value in `next`.
    std::vector<double> probabilities(const Inputs& inputs, const NormalMixture& blend,
                                      const std::int32_t* next) const;

    // Splits each row, which has a `probability`, by the variable's next value. Neighbouring rows
    // of one `group` are the outcomes of one state-action pair, and are thinned to `most` without
    // bias, by the first of their `uniforms`.
    Branches branch(const Inputs& inputs, const NormalMixture& blend, const std::int32_t* group,
                    const double* probability, std::size_t most, const double* uniforms,
                    Team& team) const;
};

}  // namespace bu::bayesian_trees
