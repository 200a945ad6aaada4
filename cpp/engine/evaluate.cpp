#include "engine/evaluate.hpp"

#include <algorithm>

#include "engine/induction.hpp"
#include "engine/tiling.hpp"

namespace bu {
namespace {

// Bellman's backup for a fixed policy. The first steps may list the only states that matter.
struct PolicySweep {
    static constexpr int kAhead = 16;

    const Model& model;
    PolicyView policy;
    double* rows;
    int row_mask;  // of a step: all ones to keep every row, or 1 to keep the last two
    const int* listed = nullptr;
    const std::size_t* first_listed = nullptr;
    int listed_steps = 0;

    // A planner's tile where that is not too small, so each thread reads the policy that it wrote.
    const int part_size = std::max(256, Tiling(model.states, model.actions).stride);

    double* values(int step) const {
        return rows + as_size(step & row_mask) * as_size(model.states + 1);
    }

    int size(int step) const {
        if (step >= listed_steps) return model.states;
        return static_cast<int>(first_listed[step + 1] - first_listed[step]);
    }

    int begin(int step, double* next) const {
        if (step + 1 == model.horizon) std::fill_n(next, model.states, 0.0);
        next[model.states] = 0;
        return size(step) <= part_size ? 1 : (size(step) - 1) / part_size + 1;
    }

    void operator()(int step, int part, int, const double* next, double* values) const {
        const int first = part * part_size, end = std::min(first + part_size, size(step));
        const std::int32_t* const actions = policy[step];
        const std::size_t layer = model.pair(step, 0, 0), width = as_size(model.actions);
        const auto pair = [&](int state) {
            return layer + as_size(state) * width + as_size(actions[state]);
        };
        if (step < listed_steps) {
            const int* const states = listed + first_listed[step];
            for (int i = first; i < end; ++i) {
                values[states[i]] = model.q_value(pair(states[i]), next);
            }
            return;
        }
        int state = first;
        if (model.states > part_size) {  // a smaller model is in the cache already
            for (; state + kAhead < end; ++state) {
                model.prefetch(pair(state + kAhead));
                values[state] = model.q_value(pair(state), next);
            }
        }
        for (; state < end; ++state) values[state] = model.q_value(pair(state), next);
    }
};

}  // namespace

void PolicyView::copy(int horizon, int states, std::int32_t* out) const {
    for (int step = 0; step < horizon; ++step) out = std::copy_n((*this)[step], states, out);
}

void evaluate(const Model& model, PolicyView policy, double* values, Team& team) {
    PolicySweep sweep{model, policy, values, ~0};
    values[model.states] = 0;
    backward_induction(sweep, model.horizon, team);
}

StartEvaluator::StartEvaluator(const Model& model)
    : model_(model), values_(2 * as_size(model.states + 1)), listed_in_(as_size(model.states), 0) {}

double StartEvaluator::operator()(PolicyView policy, int start, Team& team) {
    list_reached(policy, start);
    const int listed_steps = static_cast<int>(first_.size()) - 1;
    PolicySweep sweep{model_,          policy,        values_.data(), 1,
                      reached_.data(), first_.data(), listed_steps};
    backward_induction(sweep, model_.horizon, team);
    return sweep.values(0)[start];
}

// Listing is serial and costs several backups a state, so it stops once the lists grow long.
void StartEvaluator::list_reached(PolicyView policy, int start) {
    const Outcomes& outcomes = model_.outcomes;
    const std::size_t longest = as_size(std::max(1, model_.states / 32));
    reached_.assign(1, start);
    first_.assign({0, 1});
    for (int step = 0; step + 1 < model_.horizon; ++step) {
        const std::size_t first = first_[as_size(step)], end = first_[as_size(step + 1)];
        if (end - first > longest) return;
        ++lists_;
        for (std::size_t i = first; i < end; ++i) {
            const std::size_t pair = model_.pair(step, reached_[i], policy[step][reached_[i]]);
            for (auto outcome = outcomes.first[pair]; outcome < outcomes.first[pair + 1];
                 ++outcome) {
                const int state = outcomes.next_state[outcome];
                if (outcomes.terminated[outcome] || listed_in_[as_size(state)] == lists_) continue;
                listed_in_[as_size(state)] = lists_;
                reached_.push_back(state);
            }
        }
        first_.push_back(reached_.size());
    }
}

}  // namespace bu
