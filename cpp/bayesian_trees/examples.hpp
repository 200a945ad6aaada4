#pragma once

#include <cstddef>
#include <cstdint>

namespace bu::bayesian_trees {

constexpr int kFeatureValues = 64;

// Rows of features, and of anchors: places that a variable's next value may be measured from.
// Anchor 0 is always 0, so its offset is the next value itself. Both are stored column by column.
struct Inputs {
    std::size_t rows, features, anchors;
    const std::uint8_t* feature_values;  // below kFeatureValues
    const std::int32_t* anchor_values;

    int feature(std::size_t column, std::size_t row) const {
        return feature_values[column * rows + row] % kFeatureValues;
    }
    int anchor(std::size_t column, std::size_t row) const {
        return anchor_values[column * rows + row];
    }
};

struct Examples : Inputs {
    const std::int32_t* next;  // from 0 to size - 1
    const double* weight;      // rows of weight 0 are left out
    int size;
};

}  // namespace bu::bayesian_trees
