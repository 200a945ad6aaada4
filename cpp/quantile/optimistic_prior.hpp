#pragma once

#include <algorithm>
#include <vector>

#include "engine/planner.hpp"
#include "quantile/schedule.hpp"

namespace bu {

// The default's pseudo-outcome, as an empirical Bayes prior. Both of its parts fall short
// of the best that the task allows only as far as the greatest reward has been seen: until then,
// something better is known to lie somewhere.
//
// It leads to the best state that has data. While some state has neither data nor an episode that
// ended in it, a share of the way from there to the greatest return is added, which grows with
// time.
//
// It pays its pair's lowest reward, plus the widest spread of rewards within any one pair. That
// rises to the greatest reward as the pair is neglected.
class OptimisticPrior {
  public:
    OptimisticPrior(const Task& task, const Recipe::Quantile& settings);

    void begin_plan(const PlanRequest& request);

    // If not, the pseudo-outcome is the best that the task allows.
    bool empirical_prior() const { return kind_.empirical; }
    PriorKind kind() const { return kind_; }

    // Returns whether the next two have a say in this step's next state.
    bool begin_step(int step);
    // For each state, 0 if it has data and otherwise minus infinity. It is padded like the values.
    const float* known_states() const { return known_.data(); }
    double next_value(double best_known, double greatest) const {
        return best_known + unseen_state_share_ * (greatest - best_known);
    }

    // What a pair's pseudo-outcome pays less than the greatest continuing reward, in the units of
    // `Block::least_reward`.
    double reward_drop(double least_reward, int level) const {
        return std::max(plausible_ - least_reward, 0.0) * trust_[level];
    }

  private:
    void find_known_states(int layer);

    const Task& task_;
    const bool may_be_empirical_;
    PriorKind kind_;
    const PlanRequest* request_ = nullptr;
    double unseen_share_ = 1;  // of the reward range, above the greatest reward seen
    double plausible_ = 0;     // the least reward of a pair that could pay the greatest
    double trust_[Schedule::kLevels] = {};
    int layer_ = -1;  // that the next two are for
    double unseen_state_share_ = 1;
    Buffer<float> known_;
    std::vector<int> ends_;  // the states in which an episode has terminated
    std::vector<bool> is_end_;
};

}  // namespace bu
