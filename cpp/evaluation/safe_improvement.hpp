#pragma once

#include "evaluation/sample.hpp"
#include "support/team.hpp"

namespace bu {

struct SafetyRule {
    const double* threshold;  // (pairs): the standard errors by which a pair must beat the others
    double most_shrinkage;    // the greatest weight, in visits, of a state's pooled mean
    const double* bounds;     // (2, H): the lowest and greatest value of a state with no data
    const double* last;       // (S): the values that follow the last step
};

// Improves `shares`, (H, S, A), in place. In each state, the action with the best lower bound takes
// the shares of the tried actions below it, if it beats their mixture. A pair with an infinite
// threshold takes none.
void improve_safely(const Sample& sample, SafetyRule rule, double* shares, Team& team);

}  // namespace bu
