#pragma once

#include <vector>

#include "engine/planner.hpp"

namespace bu {

// A plan with an infinite horizon repeats one step of the induction until the values stop moving.
// This holds them between the sweeps, in the rewards' units. For an average they are relative: the
// best is 0.
class ValueIteration {
  public:
    ValueIteration(const Task& task, const PlanRequest& request);

    const std::vector<double>& values() const { return values_; }
    double discount() const { return discount_; }
    StepBounds bounds() const;

    // Takes each state's best Q under `bounds()`, and returns whether that sweep was the last.
    bool advance(std::vector<double>& best);

  private:
    struct Range {
        double low, high;
    };

    void weigh_states(const PlanRequest& request);
    double typical_value() const;
    bool advance_average(const std::vector<double>& change, Range changes, double tolerance);
    bool advance_discounted(const std::vector<double>& change, Range changes, double tolerance);
    void move(const std::vector<double>& change, double share, double shift);

    const Task& task_;
    const double optimism_steps_;  // the steps over which the prior's optimism lasts
    std::vector<double> values_;
    std::vector<double> shares_;  // each state's part of the evidence
    double discount_, tolerance_;
    int sweeps_ = 0, most_sweeps_;

    double last_residual_ = 0, last_leap_ = 0;
    bool may_leap_ = true;
};

}  // namespace bu
