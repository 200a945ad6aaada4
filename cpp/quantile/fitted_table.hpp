#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "quantile/schedule.hpp"

namespace bu {

// Upper quantiles of (mix / unit) G + (1 - |mix|) Z, where G is Gamma(prior count) and Z is a
// standardised Pearson III variable, on a grid of mix in [-1, 1] by skewness in [-2, 2].
// A point is stored beside the one at the next mix, so a square's corners are four neighbours.
// There is one grid for each level of the schedule, made when it is first needed.
class FittedTable {
  public:
    static constexpr int kMixes = 65, kSkews = 17, kRow = 2 * kSkews, kSize = kMixes * kRow;

    // Tables are shared within the process, since a grid takes milliseconds to make.
    static std::shared_ptr<FittedTable> shared(double prior_count, double first_tail);

    FittedTable(double prior_count, double first_tail);

    float unit() const { return static_cast<float>(unit_); }
    const float* entries() const { return entries_.data(); }

    // Where a level's grid begins in `entries()`. Any thread may ask.
    int offset(int level) {
        if (!ready_[level].load(std::memory_order_acquire)) make(level);
        return level * kSize;
    }

  private:
    void make(int level);

    double prior_count_, first_tail_, unit_;
    std::vector<float> entries_;
    std::atomic<bool> ready_[Schedule::kLevels] = {};
    std::mutex making_;
};

}  // namespace bu
