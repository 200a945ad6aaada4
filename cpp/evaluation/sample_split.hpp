#pragma once

#include "evaluation/sample.hpp"
#include "support/key.hpp"

namespace bu {

// Fills `half`, (atoms), with the counts of a random half of each pair's visits. A coin places an
// odd one.
void draw_half(const Sample& sample, Key key, double* half);

}  // namespace bu
