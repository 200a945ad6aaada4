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

// The mean of a few trees' predictions for one variable. Each row has a `tilt`, and the chance of
// a value is multiplied by `exp(tilt * value)`.
struct Forest {
    std::vector<Tree> trees;
    int size;

    // The chance that each row's variable takes the value in `next`.
    std::vector<double> chances(const Situations& situations, const double* tilt,
                                const std::int32_t* next) const;

    // Each row's mean and variance, with no tilt.
    std::vector<double> moments(const Situations& situations) const;

    // Splits each row, which has a `chance`, by the variable's next value. Neighbouring rows of
    // one `group` are the outcomes of one cell, and are thinned to `most` without bias. With
    // `keep_rows`, each row is thinned alone, so that the earlier variables keep their law.
    Branches branch(const Situations& situations, const double* tilt, const std::int32_t* group,
                    const double* chance, std::size_t most, bool keep_rows, Team& team) const;
};

}  // namespace bu::structure
