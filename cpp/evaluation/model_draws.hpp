#pragma once

#include "evaluation/sample.hpp"
#include "support/team.hpp"

namespace bu {

// Models that the data might have come from. Each weighs the atoms in its own way, and may give a
// share of each pair to an outcome that was never seen. A target is a reward plus a next value.
struct ModelDraws {
    int size;
    const double* weights;  // (size, atoms), in any scale within a pair; null for the counts
    const double* untried;  // (H): the value of an untried pair
    const double* unseen;   // (size, pairs): the unseen outcome's share; null for none
    const double* target;   // (H): the unseen outcome's
    bool raises;            // whether it can only raise a pair's value, or only lower it
};

// Fills `values`, (size, steps, S), with the values of the first steps in each draw. With one
// draw and a greedy policy, `best` may take the actions, (H, S).
void draw_values(const Sample& sample, PolicyTable table, const ModelDraws& draws, int steps,
                 double* values, std::int32_t* best, Team& team);

}  // namespace bu
