#pragma once

#include "infinite_horizon/sparse_mdp.hpp"

namespace bu {

// Clears in `live` every row that may lead to a state with no live row, until none is left.
void drop_dead_ends(const SparseMdp& mdp, bool* live, Team& team);

// Finds the maximal end components of the `live` rows: the largest sets of
// states that a policy can stay in for ever, visiting them all. Only the rows that stay inside one
// are left live. `component` gets a number below `states` for each state in one, and -1 for the
// others.
void find_end_components(const SparseMdp& mdp, bool* live, std::int32_t* component, Team& team);

// The goals are the states whose `policy` is a row, and not -1. Each state with a path of `live`
// rows to a goal gets the row that may shorten that path and leaves the least of it on average.
void route_to_goals(const SparseMdp& mdp, const bool* live, std::int64_t* policy, Team& team);

}  // namespace bu
