#pragma once

#include "engine/induction.hpp"
#include "simd/random.hpp"

namespace bu::BU_ISA {

// Writes the value and a best action of the states in one vector. `q` has a row for each action.
// `luck`, below 2^15, picks among tied actions.
template <class Values, class Actions>
BU_INLINE void choose_best(const Values* q, int stride, int actions, Actions luck, Values& value,
                           Actions& action) {
    Values best = q[0];
    for (int a = 1; a < actions; ++a) best = q[a * stride] > best ? q[a * stride] : best;
    Actions ties{};
    for (int a = 0; a < actions; ++a) ties = q[a * stride] == best ? ties + 1 : ties;
    Actions skip = (luck * ties) >> 15, chosen{};
    for (int a = 0; a + 1 < actions; ++a) {
        skip = q[a * stride] == best ? skip - 1 : skip;
        chosen = skip >= 0 ? chosen + 1 : chosen;
    }
    value = best;
    action = chosen;
}

// Turns a backup, which gives Q for a tile, into a planner: V is the greatest Q of each state.
//
// A backup has a type `Real`, `begin_plan(request)`, `begin_step(step, next)`,
// `operator()(tile, q)` and `natural(q)`, which converts its Q to the rewards' units.
template <class Backup>
class GreedyPlanner final : public Planner {
    using Real = typename Backup::Real;

  public:
    GreedyPlanner(const Task& task, const Recipe& recipe, Key key)
        : task_(task), tiling_(task.tiling), backup_(task, recipe, key), values_(2 * row_size()) {}

    void plan(const PlanRequest& request) override {
        request_ = &request;
        q_.reserve(wide(std::min(request.team.threads(), tiling_.tiles)) * wide(tiling_.cells()));
        std::fill_n(values(task_.horizon), row_size(), Real{0});
        backup_.begin_plan(request);
        backward_induction(*this, task_.horizon, request.team);
    }

    Real* values(int step) const { return values_.data() + wide(step % 2) * row_size(); }

    int begin(int step, Real* next) {
        backup_.begin_step(step, next);
        return tiling_.tiles;
    }

    void operator()(int step, int tile, int thread, const Real*, Real* values) {
        Real* const q = q_.data() + wide(thread) * wide(tiling_.cells());
        backup_(tile, q);
        for (const int position : task_.unavailable[wide(tile)]) q[position] = -kInfinity;

        const int first = tile * tiling_.stride,
                  size = std::min(tiling_.stride, task_.states - first);
        std::int32_t* const policy = request_->policy + wide(step) * wide(tiling_.padded_states());
        if (request_->follow_policy) {
            for (int i = 0; i < size; ++i)
                values[first + i] = q[policy[first + i] * tiling_.stride + i];
        } else {
            choose(q, first, size, request_->key / Purpose::ties / step, values, policy);
        }
        if (request_->q_values != nullptr) report_q(step, first, size, q);
        if (step >= request_->first_gap_step && step < request_->end_gap_step) {
            float* const gaps =
                request_->gaps + wide(step - request_->first_gap_step) * wide(task_.states);
            for (int i = first; i < first + size; ++i) gaps[i] = static_cast<float>(values[i]);
        }
    }

  private:
    std::size_t row_size() const { return wide(tiling_.padded_states() + Lookup::kPadding); }

    BU_INLINE void choose(const Real* q, int first, int size, Key key, Real* values,
                          std::int32_t* policy) const {
        const std::uint32_t salt = key.low(), mask = request_->random_ties ? 0x7fff : 0;
        const int stride = tiling_.stride, actions = task_.actions;
        if constexpr (std::is_same_v<Real, float>) {
            for (int i = 0; i < size; i += kLanes) {
                const Ints luck =
                    (Ints)(scramble((Bits)(lane_numbers() + first + i) + salt) & mask);
                Ints action;
                choose_best(reinterpret_cast<const Floats*>(q + i), stride / kLanes, actions, luck,
                            *reinterpret_cast<Floats*>(values + first + i), action);
                std::memcpy(policy + first + i, &action, sizeof action);  // it may be unaligned
            }
        } else {
            for (int i = 0; i < size; ++i) {
                const auto luck = scramble(static_cast<std::uint32_t>(first + i) + salt) & mask;
                choose_best(q + i, stride, actions, static_cast<std::int32_t>(luck),
                            values[first + i], policy[first + i]);
            }
        }
    }

    void report_q(int step, int first, int size, const Real* q) const {
        double* out = request_->q_values + wide(step) * task_.cells() + wide(first * task_.actions);
        for (int i = 0; i < size; ++i) {
            for (int action = 0; action < task_.actions; ++action) {
                *out++ = backup_.natural(q[action * tiling_.stride + i]);
            }
        }
    }

    const Task& task_;
    const Tiling tiling_;
    Backup backup_;
    Buffer<Real> values_, q_;
    const PlanRequest* request_ = nullptr;
};

}  // namespace bu::BU_ISA
