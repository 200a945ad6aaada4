#pragma once

#include <cstdint>
#include <vector>

#include "engine/masks.hpp"
#include "engine/outcome.hpp"
#include "engine/recipe.hpp"

namespace bu {

// Q-learning's table, (H, S, A). Unlike evidence, it depends on the order of the transitions.
//
// They wait until the next plan. With counts for each step that changes nothing, since an episode
// never returns to a step. With pooled counts, a transition updates its pair at every step.
class QTable {
  public:
    struct State {
        std::vector<double> q;
        std::vector<std::int64_t> visits;  // (layers, S, A)
        std::vector<Transition> waiting;
    };

    QTable(const Task& task, const Recipe& recipe);

    void add(Span<Transition> transitions);

    // Learns from all that waits, before the episode with this number, from 1.
    void catch_up(std::int64_t episode, const Masks& masks);

    const double* at_step(int step) const { return &state_.q[as_size(step) * task_.pairs()]; }

    const State& state() const { return state_; }
    void restore(State state);

  private:
    void learn(const Transition& transition, double first_bonus, const Masks& masks);
    double value(int step, int state, const Masks& masks) const;

    const Task& task_;
    const Recipe::QLearning settings_;
    const Recipe::Confidence confidence_;
    State state_;
};

}  // namespace bu
