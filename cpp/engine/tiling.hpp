#pragma once

#include <algorithm>

#include "support/buffer.hpp"

namespace bu {

// Data is laid out for this many lanes on every instruction set.
constexpr int kBlockLanes = 16;

// Splits the states into tiles of about 2,048 pairs: the unit of threading, whose Q fits in the
// first-level cache. A tile's Q is stored action by action, so a state's maximum is a vector
// operation across states.
struct Tiling {
    Tiling(int states, int actions)
        : actions(actions),
          stride(
              std::min(round_up(states), std::max(1, 2048 / actions / kBlockLanes) * kBlockLanes)),
          tiles((states - 1) / stride + 1) {}

    int actions;
    int stride;  // states in a tile, the last one's padding included
    int tiles;

    int pairs() const { return stride * actions; }
    int padded_states() const { return stride * tiles; }
    int end_slot() const { return padded_states(); }  // in a value array: after termination
    int tile_of(int state) const { return tiles == 1 ? 0 : state / stride; }
    int position(int state, int action) const { return action * stride + state % stride; }

  private:
    static int round_up(int size) { return (size + kBlockLanes - 1) / kBlockLanes * kBlockLanes; }
};

}  // namespace bu
