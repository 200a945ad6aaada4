#pragma once

#include <cstdint>
#include <vector>

#include "engine/model.hpp"
#include "support/team.hpp"

namespace bu {

// An action for each step and state, in rows `stride` apart.
struct PolicyView {
    const std::int32_t* actions;
    std::size_t stride;
    const std::int32_t* operator[](int step) const { return actions + as_size(step) * stride; }

    // Fills (H, S).
    void copy(int horizon, int states, std::int32_t* out) const;
};

// Fills a policy's values at every step and state, (H + 1, S + 1).
void evaluate(const Model& model, PolicyView policy, double* values, Team& team);

// The value of one policy after another from one start, over the states that each can reach.
// It sums as `solve` does, so an optimal policy's regret is exactly 0.
class StartEvaluator {
  public:
    explicit StartEvaluator(const Model& model);
    double operator()(PolicyView policy, int start, Team& team);

  private:
    void list_reached(PolicyView policy, int start);

    const Model& model_;
    std::vector<double> values_;
    std::vector<int> reached_;              // the states of each listed step, one after another
    std::vector<std::size_t> first_;        // where each listed step begins in `reached_`
    std::vector<std::uint64_t> listed_in_;  // for each state, the last list that took it
    std::uint64_t lists_ = 0;
};

}  // namespace bu
