#include "engine/blocks.hpp"

#include <algorithm>

#include "support/stable_order.hpp"

namespace bu {

void Blocks::pack(std::vector<Cell>& cells, const Task& task) {
    std::vector<std::uint64_t> widths(cells.size());
    std::transform(cells.begin(), cells.end(), widths.begin(),
                   [](const Cell& cell) { return cell.planned.size(); });
    const std::vector<std::size_t> order = stable_order(widths);
    const int size = static_cast<int>(order.size());
    blocks.resize(wide((size + kBlockLanes - 1) / kBlockLanes));
    int first = 0, total_rows = 0;
    for (Block& block : blocks) {
        block.lanes = std::min(kBlockLanes, size - first);
        for (int lane = 0; lane < kBlockLanes; ++lane) {
            const int slot = first + std::min(lane, block.lanes - 1);
            Cell& cell = cells[order[wide(slot)]];
            cell.slot = slot;
            block.cell[lane] = cell.index;
            block.position[lane] =
                task.tiling.position(cell.index / task.actions, cell.index % task.actions);
            block.width = static_cast<int>(cell.planned.size());
        }
        block.first_row = total_rows;
        total_rows += block.width;
        first += kBlockLanes;
    }
    rows.resize(wide(total_rows));
    for (const Cell& cell : cells) update(cell, task);
}

void Blocks::update(const Cell& cell, const Task& task) {
    Block& block = blocks[wide(cell.slot / kBlockLanes)];
    const int lane = cell.slot % kBlockLanes;
    const int end = lane + 1 == block.lanes ? kBlockLanes : lane + 1;
    for (int copy = lane; copy < end; ++copy) write(cell, block, copy, task);
}

void Blocks::write(const Cell& cell, Block& block, int lane, const Task& task) {
    std::int64_t successes = 0;
    for (std::size_t i = 0; i < wide(block.width); ++i) {
        const bool real = i < cell.planned.size();
        const Atom& atom = cell.planned[real ? i : 0];
        AtomRow& row = rows[wide(block.first_row) + i];
        row.count[lane] = real ? static_cast<float>(atom.count) : 0;
        row.reward[lane] = task.knows_rewards()
                               ? 0
                               : static_cast<float>((atom.reward - task.reward.high) / task.scale);
        row.next[lane] = atom.terminated ? task.tiling.end_slot() : atom.next_state;
        successes += real ? atom.successes : 0;
    }
    block.visits[lane] = static_cast<float>(cell.visits);
    block.successes[lane] = static_cast<float>(successes);
    block.failures[lane] = static_cast<float>(cell.visits - successes);
}

}  // namespace bu
