#pragma once

#include <cstdint>
#include <vector>

#include "engine/agent.hpp"

namespace bu {

// Seen outcomes as a table, to store them or to show them. A pair's are neighbours, in their order.
struct AtomTable {
    enum Column { layer, state, action, next_state, terminated, count, successes, kColumns };

    std::vector<std::int64_t> integers;  // (atoms, kColumns)
    std::vector<double> rewards;
    // Where the task forgets: (atoms, 2) of weight and successes. The counts are then rounded.
    std::vector<double> faded;
};

// All that has been seen, in whole counts. An atom that has faded to none is left out.
AtomTable whole_atoms(const Agent& agent);

// Those in the layers from `first_layer` up to `end_layer`.
AtomTable seen_atoms(const Agent& agent, Scope scope, int first_layer, int end_layer);

// All those of the pairs that have changed since the last plan.
AtomTable newer_atoms(const Agent& agent);

// Gives a new agent both tables, and commits between them. Throws InputError if no agent could
// have made them.
void restore_atoms(Agent& agent, const AtomTable& planned, const AtomTable& newer);

}  // namespace bu
