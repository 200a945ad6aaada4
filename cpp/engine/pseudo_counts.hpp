#pragma once

#include <vector>

#include "engine/outcome.hpp"
#include "engine/task.hpp"
#include "support/buffer.hpp"

namespace bu {

// Weighted outcomes that were not observed, in one array, pair by pair. They are never merged.
// To make one, `add` each outcome and then `finish`.
class PseudoCounts {
  public:
    static constexpr double kNegligibleWeight = 1e-12, kGreatestWeight = 1e9;

    struct Pair {
        int layer, index;
        std::size_t first, size;
        double weight;
    };

    PseudoCounts() = default;

    // Unless they are `by_layer`, the outcomes are all in layer 0, and count in every layer.
    PseudoCounts(std::size_t capacity, bool by_layer) : outcomes_(capacity), by_layer_(by_layer) {}

    void add(int layer, int index, const Outcome& outcome) {
        if (outcome.weight < kNegligibleWeight) return;
        if (pairs_.empty() || pairs_.back().index != index || pairs_.back().layer != layer) {
            pairs_.push_back({layer, index, size_, 0, 0});
        }
        ++pairs_.back().size;
        pairs_.back().weight += outcome.weight;
        outcomes_[size_++] = outcome;
    }

    // Puts the pairs in order. Each keeps its outcomes in the order in which they were added.
    void finish(const Task& task);

    bool empty() const { return size_ == 0; }
    bool by_layer() const { return by_layer_; }

    Span<Pair> pairs() const { return {pairs_.data(), pairs_.size()}; }
    // Those that count in a layer, with an index from `first` up to `end`.
    Span<Pair> pairs(int layer, std::size_t first, std::size_t end) const;
    Span<Outcome> outcomes(const Pair& pair) const { return {&outcomes_[pair.first], pair.size}; }

  private:
    Buffer<Outcome> outcomes_;
    std::vector<Pair> pairs_;
    std::size_t size_ = 0;
    bool by_layer_ = false;
};

}  // namespace bu
