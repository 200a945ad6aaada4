#pragma once

#include "evaluation/sample.hpp"
#include "support/team.hpp"

namespace bu {

// Where a policy goes under the counts, and how far each piece of data bears on its return. The
// last two are the return's derivatives, as a pair gives way to one outcome.
struct Occupancy {
    double* visits;    // (H, S): the discounted chance of being in each state
    double* score;     // (atoms): for each outcome seen
    double* leverage;  // (kinds, pairs): for an outcome of each given target
};

// `start` is (S), the policy's `values` are (H, S), and `targets` is (kinds, H).
void trace_occupancy(const Sample& sample, PolicyTable table, const double* start,
                     const double* values, const double* targets, int kinds, Occupancy out,
                     Team& team);

}  // namespace bu
