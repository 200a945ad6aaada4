#pragma once

#include "evaluation/sample.hpp"
#include "support/team.hpp"

namespace bu {

// Models that the data might have come from. Each weighs the atoms in its own way, and may give a
// share of each cell to an outcome that was never seen. A worth is a reward plus a next value.
struct Worlds {
    int size;
    const double* weights;  // (size, atoms), in any scale within a cell; null for the counts
    const double* untried;  // (H): the worth of an untried cell
    const double* unseen;   // (size, cells): the unseen outcome's share; null for none
    const double* worth;    // (H): the unseen outcome's
    bool lucky;             // whether it can only raise a cell's value, or only lower it
};

// Fills `values`, (size, steps, S), with the values of the first steps in each world. With one
// world and a greedy conduct, `best` may take the actions, (H, S).
void world_values(const Sample& sample, Conduct conduct, const Worlds& worlds, int steps,
                  double* values, std::int32_t* best, Team& team);

}  // namespace bu
