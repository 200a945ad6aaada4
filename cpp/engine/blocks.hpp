#pragma once

#include <cstdint>
#include <vector>

#include "engine/cell.hpp"
#include "engine/task.hpp"

namespace bu {

// The same atom of 16 cells. Rewards are (reward - greatest reward) / scale, or 0 when known.
struct alignas(64) AtomRow {
    float count[kBlockLanes];
    float reward[kBlockLanes];
    std::int32_t next[kBlockLanes];  // a slot of the value array
};

// 16 cells with about as many atoms. A cell with fewer is padded by atoms of count 0, and the
// lanes past `lanes` repeat the last cell.
struct alignas(64) Block {
    std::int32_t cell[kBlockLanes];      // Cell::index
    std::int32_t position[kBlockLanes];  // in the tile's Q
    float visits[kBlockLanes];
    float successes[kBlockLanes];
    float failures[kBlockLanes];
    int first_row, width, lanes;
};

// The planned data of a tile's cells, laid out for vector lanes. The layout depends on the data
// alone and not on its history, so a loaded agent computes just what the saved one would have.
struct Blocks {
    std::vector<Block> blocks;
    std::vector<AtomRow> rows;

    void pack(std::vector<Cell>& cells, const Task& task);

    // Rewrites one cell whose number of atoms has not changed.
    void update(const Cell& cell, const Task& task);

  private:
    void write(const Cell& cell, Block& block, int lane, const Task& task);
};

}  // namespace bu
