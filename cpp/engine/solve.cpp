#include "engine/solve.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

// Bellman's optimal backup, with Hastings' test: from one step to the next, two actions' Q move
// apart by at most the range of the change in the next values. While a state's best action leads
// by more than that, its other actions are not read, and the result is the same to the last bit.
// The lines of those leading actions are copied together, so that they stream from the cache.
class OptimalSweep {
  public:
    OptimalSweep(const Model& model, double discount, double* values, std::int32_t* policy)
        : model_(model),
          discount_(discount),
          values_(values),
          policy_(policy),
          part_size_(std::clamp(4096 / model.actions, 1, kLargestPart)),
          lead_(as_size(model.states), 0),
          discounted_(discount == 1 ? 0 : as_size(model.states + 1)),
          leading_(as_size(model.states)),
          copied_(as_size(model.states), -1),
          changes_(as_size((model.states - 1) / part_size_ + 1)) {
        const std::int64_t end = model.outcomes.first[model.pair(0, model.states, 0)];
        terminates_ = std::find(model.outcomes.terminated, model.outcomes.terminated + end, true) !=
                      model.outcomes.terminated + end;
    }

    double* values(int step) const { return values_ + as_size(step) * as_size(model_.states + 1); }

    int begin(int step, double* next) {
        next[model_.states] = 0;
        for (std::size_t i = 0; i < discounted_.size(); ++i) discounted_[i] = discount_ * next[i];
        Change all;
        if (terminates_) all.add(0, 0);
        for (const Change& part : changes_) all.add(part.low, part.size), all.add(part.high, 0);
        const bool comparable = step + 1 < model_.horizon && !model_.stage_dependent;
        drift_ = comparable ? discount_ * (all.high - all.low) + kRounding * all.size : kInfinity;
        return static_cast<int>(changes_.size());
    }

    // The states that no longer lead come in no order. So all keep their action first, which needs
    // no branch, unless those are most of them.
    void operator()(int step, int part, int, const double* next, double* values) {
        const int first = part * part_size_, end = std::min(first + part_size_, model_.states);
        const double drift = drift_, *const ahead = discounted_.empty() ? next : discounted_.data();
        int open[kLargestPart], size = 0;
        for (int state = first; state < end; ++state) {
            open[size] = state;
            size += !((lead_[as_size(state)] -= drift) > 0);
        }
        if (4 * size > 3 * (end - first)) {
            std::iota(open, open + (size = end - first), first);
        } else {
            keep_actions(step, first, end, ahead, values);
        }
        model_.has_repeats() ? choose_actions<true>(step, open, size, ahead, values)
                             : choose_actions<false>(step, open, size, ahead, values);
        Change change, other;  // two, so that neither waits for its last comparison
        const auto add = [&](Change& to, int state) {
            to.add(values[state] - next[state], std::abs(values[state]) + std::abs(next[state]));
        };
        for (int state = first; state < end; state += 2) {
            add(change, state), add(other, std::min(state + 1, end - 1));
        }
        change.add(other.low, other.size), change.add(other.high, 0);
        changes_[as_size(part)] = change;
    }

  private:
    static constexpr double kRounding = 1e-9;  // far above the error of any sum in a backup
    static constexpr int kLargestPart = 1024, kAhead = 24;

    struct Change {
        double low = kInfinity, high = -kInfinity, size = 0;
        void add(double change, double magnitude) {
            low = std::min(low, change);
            high = std::max(high, change);
            size = std::max(size, magnitude);
        }
    };

    std::int32_t* policy(int step) const {
        return policy_ + as_size(step) * as_size(model_.states);
    }

    void keep_actions(int step, int first, int end, const double* next, double* values) const {
        std::copy(policy(step + 1) + first, policy(step + 1) + end, policy(step) + first);
        const Model::Line* const lines = leading_.data();
        for (int state = first; state < end; ++state) {
            // Read once a step, the lines must not drive the values out of the cache.
            __builtin_prefetch(lines + std::min(state + kAhead, model_.states - 1), 0, 0);
            values[state] = model_.q_value(lines[state], next);
        }
    }

    // Two states at a time, since comparisons in vector lanes never branch. An action that repeats
    // a lower one can never be chosen, and would only hide the lead over the rest.
    template <bool kRepeats>
    void choose_actions(int step, const int* states, int size, const double* next, double* values) {
        using Pair = double __attribute__((vector_size(16)));
        const auto state = [&](int i) { return states[std::min(i, size - 1)]; };
        const auto pair = [&](int i) { return model_.pair(step, state(i), 0); };
        const auto q_value = [&](std::size_t at) {
            return kRepeats && model_.original(at) != at ? -kInfinity : model_.q_value(at, next);
        };
        const bool may_keep = step > 0 && !model_.stage_dependent;
        for (int i = 0; i < size; i += 2) {
            const std::size_t left = pair(i), right = pair(i + 1);
            const std::size_t ahead[] = {pair(i + kAhead), pair(i + kAhead + 1)};
            Pair best{-kInfinity, -kInfinity}, second = best, chosen{}, action{};
            for (std::size_t a = 0; a < as_size(model_.actions); ++a, action += 1) {
                for (const std::size_t first : ahead) model_.prefetch(first + a);
                const Pair q{q_value(left + a), q_value(right + a)};
                const Pair lower = q < best ? q : best;
                chosen = q > best ? action : chosen;
                second = lower > second ? lower : second;
                best = q > best ? q : best;
            }
            for (int lane = 0; lane < 2; ++lane) {
                const int at = state(i + lane);
                values[at] = best[lane];
                const auto taken = policy(step)[at] = static_cast<std::int32_t>(chosen[lane]);
                if (may_keep && std::exchange(copied_[as_size(at)], taken) != taken) {
                    leading_[as_size(at)] = model_.line(model_.pair(step, at, taken));
                }
                lead_[as_size(at)] = best[lane] - second[lane] - kRounding * std::abs(best[lane]);
            }
        }
    }

    const Model& model_;
    double discount_;
    double* values_;
    std::int32_t* policy_;
    int part_size_;
    bool terminates_;
    double drift_ = kInfinity;
    std::vector<double> lead_, discounted_;
    Buffer<Model::Line> leading_;
    std::vector<std::int32_t> copied_;  // the action whose line that is
    std::vector<Change> changes_;
};

}  // namespace

void solve(const Model& model, double discount, double* values, std::int32_t* policy, Team& team) {
    OptimalSweep sweep(model, discount, values, policy);
    values[model.states] = 0;  // the other steps' slots for termination are set as they are read
    backward_induction(sweep, model.horizon, team);
}

void fill_q_values(const Model& model, const double* values, double* q_values, Team& team) {
    const std::size_t pairs = as_size(model.states) * as_size(model.actions);
    team.for_each(model.horizon, [&](int step, int) {
        const double* const next = values + as_size(step + 1) * as_size(model.states + 1);
        for (std::size_t pair = 0; pair < pairs; ++pair) {
            q_values[as_size(step) * pairs + pair] =
                model.q_value(model.pair(step, 0, 0) + pair, next);
        }
    });
}

}  // namespace bu
