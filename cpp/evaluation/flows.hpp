#pragma once

#include "evaluation/sample.hpp"
#include "support/team.hpp"

namespace bu {

// Where a policy goes under the counts, and how far each piece of data bears on its return. The
// last two are the return's derivatives, as a cell gives way to one outcome.
struct Flows {
    double* presence;  // (H, S): the discounted chance of being in each state
    double* score;     // (atoms): for each outcome seen
    double* leverage;  // (kinds, cells): for an outcome of each given worth
};

// `start` is (S), the policy's `values` are (H, S), and `worth` is (kinds, H).
void trace_flows(const Sample& sample, Conduct conduct, const double* start, const double* values,
                 const double* worth, int kinds, Flows flows, Team& team);

}  // namespace bu
