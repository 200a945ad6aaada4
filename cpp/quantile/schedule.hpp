#pragma once

#include <algorithm>
#include <cmath>

#include "engine/planner.hpp"

namespace bu {

// EXPERIMENTAL
class Schedule {
  public:
    static constexpr int kLevels = 32;

    Schedule(const Task& task, const Recipe& recipe)
        : task_(task), recipe_(recipe), first_tail_(recipe["tail"]), prior_count_(recipe["prior_count"]),
          rising_(recipe["rising"] != 0), delta_(recipe["delta"]) {
        p_ = get("p", 0); q_ = get("q", 0); c_ = get("c", 1); d_ = get("d", 1); e_ = get("e", 0);
    }
    double get(const char* n, double v) const { return recipe_.has(n) ? recipe_[n] : v; }

    static double tail_at(double first_tail, int level) { return first_tail * std::exp2(-0.5 * level); }

    void begin_plan(const PlanRequest& request) {
        episodes_ = static_cast<double>(request.episodes);
        const Totals& t = request.counts.totals();
        mean_visits_ = static_cast<double>(t.visits) / static_cast<double>(std::max<std::int64_t>(t.cells, 1));
    }
    double prior_count() const { return prior_count_; }
    double first_tail() const { return first_tail_; }

    int level(const Cell& cell) const {
        if (!rising_) return 0;
        const double n = static_cast<double>(cell.visits);
        const double x = p_ * std::max(0.0, std::log2(static_cast<double>(cell.state_visits) / n / c_)) + q_ * std::max(0.0, std::log2(episodes_ / n / d_)) + e_ * std::max(0.0, std::log2(mean_visits_ / n / d_));
        return std::clamp(static_cast<int>(2 * x), 0, kLevels - 1);
    }
    double tail(const Cell& cell) const {
        if (delta_ == 0) return tail_at(first_tail_, level(cell));
        const double n = static_cast<double>(cell.visits);
        const double constant = 1 / (5 * std::pow(2.718281828459045 * 3.141592653589793, 3));
        return constant * delta_ / (static_cast<double>(task_.cells()) * task_.horizon * std::pow(2 * n + 1, 3) * std::pow(n + prior_count_, 1.5));
    }

  private:
    const Task& task_;
    Recipe recipe_;
    double first_tail_, prior_count_;
    bool rising_;
    double delta_, p_, q_, c_, d_, e_, episodes_ = 0, mean_visits_ = 0;
};

}  // namespace bu
