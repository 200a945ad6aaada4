#include "engine/borrowed.hpp"

#include <algorithm>
#include <utility>

#include "support/sorting.hpp"

namespace bu {

void Borrowed::finish(const Task& task) {
    std::vector<std::uint64_t> keys(cells_.size());
    std::transform(cells_.begin(), cells_.end(), keys.begin(), [&](const Cell& cell) {
        return as_size(cell.layer) * task.cells() + as_size(cell.index);
    });
    if (std::is_sorted(keys.begin(), keys.end())) return;
    Borrowed sorted(size_, by_layer_);
    for (const std::size_t place : stable_order(keys)) {
        const Cell& run = cells_[place];
        for (const Outcome& outcome : outcomes(run)) sorted.add(run.layer, run.index, outcome);
    }
    *this = std::move(sorted);
}

Span<Borrowed::Cell> Borrowed::cells(int layer, std::size_t first, std::size_t end) const {
    const auto from = [&](std::size_t index) {
        const std::pair wanted(by_layer_ ? layer : 0, index);
        return std::partition_point(cells().begin(), cells().end(), [&](const Cell& cell) {
            return std::pair(cell.layer, as_size(cell.index)) < wanted;
        });
    };
    const Cell* const start = from(first);
    return {start, static_cast<std::size_t>(from(end) - start)};
}

}  // namespace bu
