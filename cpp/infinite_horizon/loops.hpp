#pragma once

#include "infinite_horizon/choices.hpp"

namespace bu {

// Clears in `live` every row that may lead to a state with no live row, until none is left.
void drop_dead_ends(const Choices& choices, bool* live, Team& team);

// Finds the maximal end components of the `live` rows, here called loops: the largest sets of
// states that a policy can stay in for ever, visiting them all. Only the rows that stay inside one
// are left live. `loop` gets a number below `states` for each state in one, and -1 for the others.
void find_loops(const Choices& choices, bool* live, std::int32_t* loop, Team& team);

}  // namespace bu
