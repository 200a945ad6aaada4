#include "engine/inference.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"

namespace bu {

Inference::Inference(const Agent& agent, Team& team)
    : task_(agent.task),
      key_(agent.key / Purpose::interval),
      team_(team),
      counts_(agent.counts),
      policy_(wide(task_.horizon) * wide(task_.tiling.padded_states()), 0) {
    counts_.commit(1);
}

PlanRequest Inference::request(int draw) {
    return {counts_, key_ / draw, 0, team_, policy_.data()};
}

void Inference::recommend(std::int32_t* policy) {
    PlanRequest first_best = request(0);
    first_best.random_ties = false;
    kernels().make_planner(task_, {"empirical", {}}, key_)->plan(first_best);
    for (std::size_t step = 0; step < wide(task_.horizon); ++step) {
        std::copy_n(&policy_[step * wide(task_.tiling.padded_states())], task_.states,
                    policy + step * wide(task_.states));
    }
}

void Inference::follow(const std::int32_t* policy) {
    for (std::size_t step = 0; step < wide(task_.horizon); ++step) {
        std::copy_n(policy + step * wide(task_.states), task_.states,
                    &policy_[step * wide(task_.tiling.padded_states())]);
    }
    posterior_ = kernels().make_planner(task_, {"posterior", {}}, key_);
}

void Inference::draw_values(int draw, int first_step, int end_step, float* gaps) {
    PlanRequest one_draw = request(draw);
    one_draw.follow_policy = true;
    one_draw.gaps = gaps;
    one_draw.first_gap_step = first_step;
    one_draw.end_gap_step = end_step;
    posterior_->plan(one_draw);
}

}  // namespace bu
