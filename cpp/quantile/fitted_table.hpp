#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "quantile/beta_grid.hpp"
#include "quantile/schedule.hpp"

namespace bu {

// Upper quantiles of (mix / unit) G + (1 - |mix|) Z, where G is Gamma(prior count) and Z is a
// standardised Pearson III variable, on a grid of mix in [-1, 1] by skewness in [-2, 2].
// A point is stored beside the one in the next row, so a square's corners are four neighbours.
// Each level of the schedule has one such grid and one BetaGrid, made when first needed.
class FittedTable {
  public:
    static constexpr int kMixes = 65, kSkews = 17, kRow = 2 * kSkews, kSize = kMixes * kRow;

    // Tables are shared within the process, since a grid takes milliseconds to make.
    static std::shared_ptr<FittedTable> shared(double prior_count, double first_tail,
                                               bool count_rises);

    FittedTable(double prior_count, double first_tail, bool count_rises);

    bool count_rises() const { return count_rises_; }
    float unit() const { return static_cast<float>(unit_); }
    const float* entries() const { return entries_.data(); }

    // Where a level's grids begin in `entries()`. Any thread may ask.
    int offset(int level) {
        if (!ready_[level].load(std::memory_order_acquire)) make(level);
        return level * kSize;
    }
    int beta_offset(int level) {
        if (!beta_ready_[level].load(std::memory_order_acquire)) make_beta(level);
        return beta_start(level);
    }

  private:
    static constexpr int beta_start(int level) {
        return Schedule::kLevels * kSize + level * 2 * BetaGrid::kNodes * BetaGrid::kNodes;
    }

    void make(int level);
    void make_beta(int level);

    double prior_count_, first_tail_, unit_;
    bool count_rises_;
    std::vector<float> entries_;
    std::atomic<bool> ready_[Schedule::kLevels] = {}, beta_ready_[Schedule::kLevels] = {};
};

}  // namespace bu
