#pragma once

#include <cstdint>
#include <memory>

#include "engine/agent.hpp"

// What an agent's latest evidence says, without optimism. Asking never changes what it does next.
namespace bu {

// Plans on each cell's mean, over seen and borrowed outcomes. It follows `given`, (H, S), or else
// the best policy. It fills `best`, (H, S), and `q_values`, (H, S, A). Any of them may be null.
void plan_on_means(const Agent& agent, const std::int32_t* given, std::int32_t* best,
                   double* q_values, Team& team);

// Posterior draws of one policy's values, from the outcomes seen.
class ValueDraws {
  public:
    ValueDraws(const Agent& agent, const std::int32_t* policy, Team& team);

    // One draw of (V - U) / scale, for the steps from `first_step` up to `end_step`.
    void draw(int number, int first_step, int end_step, float* gaps);

  private:
    const Agent& agent_;
    Team& team_;
    Packed packed_;
    std::vector<std::int32_t> policy_;
    std::unique_ptr<Planner> planner_;
};

}  // namespace bu
