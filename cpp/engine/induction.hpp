#pragma once

#include "support/team.hpp"

namespace bu {

// The one backward induction: exact planning, policy evaluation and every learner run on it.
//
// `sweep.values(step)` is where the values of a step are kept; those of the horizon are given.
// `sweep.begin(step, next)` does a step's serial work and returns its number of parts.
// `sweep(step, part, thread, next, values)` backs up the states of one part.
template <class Sweep>
void backward_induction(Sweep& sweep, int horizon, Team& team) {
    for (int step = horizon - 1; step >= 0; --step) {
        auto* const next = sweep.values(step + 1);
        auto* const values = sweep.values(step);
        team.for_each(sweep.begin(step, next),
                      [&](int part, int thread) { sweep(step, part, thread, next, values); });
        if (step % 8 == 0) team.poll();
    }
}

}  // namespace bu
