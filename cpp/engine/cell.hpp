#pragma once

#include <cstdint>
#include <vector>

namespace bu {

// One distinct outcome of a cell, and how often it was seen.
struct Atom {
    double reward;
    std::int64_t count;
    std::int64_t successes;  // of one Bernoulli draw a visit on the rescaled reward, for PSRL
    std::int32_t next_state;
    bool terminated;
};

// A state and action that has been tried. Atoms keep the order in which they were first seen.
struct Cell {
    int index;                  // state * A + action
    std::vector<Atom> seen;     // all the data
    std::vector<Atom> planned;  // the data as the last plan found it
    std::int64_t visits = 0;    // in `planned`
    int slot = 0;               // block * kBlockLanes + lane
    bool changed = false;       // whether `seen` differs from `planned`
};

}  // namespace bu
