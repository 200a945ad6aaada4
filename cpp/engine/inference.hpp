#pragma once

#include <cstdint>
#include <memory>

#include "engine/agent.hpp"

namespace bu {

// What all of an agent's data says, without optimism. It works on a copy, so asking a question
// never changes what the agent does next.
class Inference {
  public:
    Inference(const Agent& agent, Team& team);

    // The best policy, (H, S), for the empirical model.
    void recommend(std::int32_t* policy);

    // The policy, (H, S), whose values `draw_values` draws.
    void follow(const std::int32_t* policy);

    // One posterior draw of (V - U) / scale, for the steps from `first_step` up to `end_step`.
    void draw_values(int draw, int first_step, int end_step, float* gaps);

  private:
    PlanRequest request(int draw);

    const Task& task_;
    Key key_;
    Team& team_;
    Counts counts_;
    std::vector<std::int32_t> policy_;
    std::unique_ptr<Planner> posterior_;
};

}  // namespace bu
