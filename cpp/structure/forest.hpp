#pragma once

#include <cstdint>
#include <vector>

#include "structure/tree.hpp"

namespace bu::structure {

// Partial outcomes, each taken one variable further.
struct Branches {
    std::vector<std::int32_t> row, value;
    std::vector<double> chance;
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

    // The chance that each row's variable takes the value in `next`.
    std::vector<double> chances(const Inputs& inputs, const NormalMixture& blend,
                                const std::int32_t* next) const;

    // Splits each row, which has a `chance`, by the variable's next value. Neighbouring rows of
    // one `group` are the outcomes of one state-action pair, and are thinned to `most` without
    // bias, by the first of their `uniforms`.
    Branches branch(const Inputs& inputs, const NormalMixture& blend, const std::int32_t* group,
                    const double* chance, std::size_t most, const double* uniforms,
                    Team& team) const;
};

}  // namespace bu::structure
