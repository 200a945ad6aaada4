#pragma once

#include "evaluation/sample.hpp"
#include "support/team.hpp"

namespace bu {

struct Caution {
    const double* threshold;  // (cells): the standard errors by which a cell must beat the others
    double most_borrowed;     // visits
    const double* bounds;     // (2, H): the lowest and greatest worth of a state with no data
    const double* last;       // (S): the values that follow the last step
};

// Improves `shares`, (H, S, A), in place. In each state, the action with the best lower bound takes
// the shares of the tried actions below it, if it beats their mixture. A cell with an infinite
// threshold takes none.
void improve_cautiously(const Sample& sample, Caution caution, double* shares, Team& team);

}  // namespace bu
