#include "engine/pseudo_counts.hpp"

#include <algorithm>
#include <utility>

#include "support/sorting.hpp"

namespace bu {

void PseudoCounts::finish(const Task& task) {
    std::vector<std::uint64_t> keys(pairs_.size());
    std::transform(pairs_.begin(), pairs_.end(), keys.begin(), [&](const Pair& pair) {
        return as_size(pair.layer) * task.pairs() + as_size(pair.index);
    });
    if (std::is_sorted(keys.begin(), keys.end())) return;
    PseudoCounts sorted(size_, by_layer_);
    for (const std::size_t place : stable_order(keys)) {
        const Pair& run = pairs_[place];
        for (const Outcome& outcome : outcomes(run)) sorted.add(run.layer, run.index, outcome);
    }
    *this = std::move(sorted);
}

Span<PseudoCounts::Pair> PseudoCounts::pairs(int layer, std::size_t first, std::size_t end) const {
    const auto from = [&](std::size_t index) {
        const std::pair wanted(by_layer_ ? layer : 0, index);
        return std::partition_point(pairs().begin(), pairs().end(), [&](const Pair& pair) {
            return std::pair(pair.layer, as_size(pair.index)) < wanted;
        });
    };
    const Pair* const start = from(first);
    return {start, static_cast<std::size_t>(from(end) - start)};
}

}  // namespace bu
