#pragma once

#include <map>
#include <vector>

#include "engine/task.hpp"
#include "support/span.hpp"

namespace bu {

// The actions that an environment's masks have forbidden, beyond those that the task lacks.
//
// A state has the mask last given at that step or, failing that, the one last given at any other.
// So masks may depend on the step. Where one changes at the same step, it is the environment that
// has changed, and the state's older masks are dropped.
class Masks {
  public:
    struct Mask {
        std::vector<int> forbidden;  // actions, in order
        std::vector<int> steps;      // at which it was given, in order
    };
    using States = std::map<int, std::vector<Mask>>;  // each state's newest mask is its last

    explicit Masks(const Task& task) : tiling_(task.tiling), tiles_(as_size(tiling_.tiles)) {}

    // Returns whether a plan could differ for it.
    bool set(int step, int state, std::vector<int> forbidden);

    // Calls forbid(position in the tile's Q).
    template <class Forbid>
    void for_each_forbidden(int step, int tile, const Forbid& forbid) const {
        for (const int position : tiles_[as_size(tile)].at_every_step) forbid(position);
        for (const int state : tiles_[as_size(tile)].varying_states) {
            for (const int action : at(step, state)) forbid(tiling_.position(state, action));
        }
    }

    Span<int> forbidden(int step, int state) const {
        if (states_.count(state) == 0) return {};
        const std::vector<int>& actions = at(step, state);
        return {actions.data(), actions.size()};
    }

    const States& states() const { return states_; }

  private:
    struct Tile {
        std::vector<int> at_every_step, varying_states;
    };

    const std::vector<int>& at(int step, int state) const;
    void list_tile(int tile);

    const Tiling tiling_;
    States states_;
    std::vector<Tile> tiles_;
};

}  // namespace bu
