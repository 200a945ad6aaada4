#pragma once

#include <vector>

#include "engine/outcome.hpp"
#include "engine/task.hpp"
#include "support/buffer.hpp"

namespace bu {

// Outcomes that the agent did not see itself, in one array, cell by cell. They are never merged.
// To make one, `add` each outcome and then `finish`.
class Borrowed {
  public:
    static constexpr double kNegligibleWeight = 1e-12, kGreatestWeight = 1e9;

    struct Cell {
        int layer, index;
        std::size_t first, size;
        double weight;
    };

    Borrowed() = default;

    // Unless they are `by_layer`, the outcomes are all in layer 0, and count in every layer.
    Borrowed(std::size_t capacity, bool by_layer) : outcomes_(capacity), by_layer_(by_layer) {}

    void add(int layer, int index, const Outcome& outcome) {
        if (outcome.weight < kNegligibleWeight) return;
        if (cells_.empty() || cells_.back().index != index || cells_.back().layer != layer) {
            cells_.push_back({layer, index, size_, 0, 0});
        }
        ++cells_.back().size;
        cells_.back().weight += outcome.weight;
        outcomes_[size_++] = outcome;
    }

    // Puts the cells in order. Each keeps its outcomes in the order in which they were added.
    void finish(const Task& task);

    bool empty() const { return size_ == 0; }
    bool by_layer() const { return by_layer_; }

    Span<Cell> cells() const { return {cells_.data(), cells_.size()}; }
    // Those that count in a layer, with an index from `first` up to `end`.
    Span<Cell> cells(int layer, std::size_t first, std::size_t end) const;
    Span<Outcome> outcomes(const Cell& cell) const { return {&outcomes_[cell.first], cell.size}; }

  private:
    Buffer<Outcome> outcomes_;
    std::vector<Cell> cells_;
    std::size_t size_ = 0;
    bool by_layer_ = false;
};

}  // namespace bu
