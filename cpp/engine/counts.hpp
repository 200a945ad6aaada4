#pragma once

#include <cstdint>
#include <vector>

#include "engine/blocks.hpp"
#include "engine/cell.hpp"
#include "engine/task.hpp"
#include "support/key.hpp"

namespace bu {

struct Transition {
    int step, state, action;
    double reward;
    int next_state;
    bool terminated;
};

// The tried cells of one tile of states, in one layer.
struct Tile {
    std::vector<Cell> cells;   // in order of their index
    std::vector<int> changed;  // indices of the cells with data that no plan has seen
    Blocks packed;
    int first_state = 0;
    std::vector<std::int64_t> state_visits;  // planned, from `first_state` on; empty without data

    // The first cell whose index is not below this one.
    std::size_t place_of(int index) const;
};

// Sparse transition counts: one layer, or one for each step. New data waits until `commit`, so
// whatever a plan left undone can still be computed from the data that it had.
class Counts {
  public:
    Counts(const Task& task, Key key);

    void add(const Transition& transition);

    // The same as adding each in turn, but faster: it goes cell by cell.
    void add(const std::vector<Transition>& batch);

    // Replaces what a cell has seen by stored atoms.
    void restore(int layer, int state, int action, std::vector<Atom> atoms);

    // Hands all the data seen to the next plan.
    void commit(int threads);

    bool has_new_data() const { return !changed_tiles_.empty(); }

    // These two, like the tiles, describe the planned data.
    bool has_termination() const { return has_termination_; }
    int states_with_data(int layer) const { return states_with_data_[wide(layer)]; }

    const Tile& tile(int layer, int tile) const { return tiles_[tile_index(layer, tile)]; }
    std::size_t tile_index(int layer, int tile) const {
        return wide(layer) * wide(task_.tiling.tiles) + wide(tile);
    }

    template <class Visit>
    void for_each_cell(int layer, const Visit& visit) const {
        for (int index = 0; index < task_.tiling.tiles; ++index) {
            for (const Cell& cell : tile(layer, index).cells) visit(cell);
        }
    }

  private:
    struct Gain {
        int states = 0;
        bool termination = false;
    };

    Cell& change(int layer, int state, int action);
    // `alike` lists the cell's atoms that lead where the transition did.
    void count(const Transition& transition, Cell& cell, const int* alike, int size) const;
    Gain commit(Tile& tile) const;

    const Task& task_;
    Key key_;
    std::vector<Tile> tiles_;
    std::vector<std::size_t> changed_tiles_;
    std::vector<int> states_with_data_;
    bool has_termination_ = false;
};

}  // namespace bu
