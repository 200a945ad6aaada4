#pragma once

#include <optional>

namespace bu {

// What a backup is told of one sweep, besides the next values. Those are already discounted, and so
// is all that is said of them here.
struct StepBounds {
    int step;
    bool new_layer;                 // whether its evidence is not that of the sweep before
    double upper, lower;            // U and D: the greatest and the lowest Q
    double next_upper, next_lower;  // of the next values
    double span;                    // the range of returns that bonuses are scaled by
    std::optional<double>
        best_next;  // with an infinite horizon: the next value after the pseudo-outcome
};

}  // namespace bu
