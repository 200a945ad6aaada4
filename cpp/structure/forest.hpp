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

// What is done to each row's prediction. The chance of a value is multiplied by
// `exp(tilt * value)`. Then `share` of the whole goes to a normal law, rounded and cut off at the
// variable's ends.
struct Blend {
    const double *tilt, *centre, *deviation;
    double share;
};

// The mean of a few trees' predictions for one variable.
struct Forest {
    std::vector<Tree> trees;
    int size;

    // The chance that each row's variable takes the value in `next`.
    std::vector<double> chances(const Situations& situations, const Blend& blend,
                                const std::int32_t* next) const;

    // Each row's mean and variance, with no blend.
    std::vector<double> moments(const Situations& situations) const;

    // Splits each row, which has a `chance`, by the variable's next value. Neighbouring rows of
    // one `group` are the outcomes of one cell, and are thinned to `most` without bias. With
    // `keep_rows`, each row is thinned alone, so that the earlier variables keep their law.
    Branches branch(const Situations& situations, const Blend& blend, const std::int32_t* group,
                    const double* chance, std::size_t most, bool keep_rows, const double* uniforms,
                    Team& team) const;
};

}  // namespace bu::structure
