#include "engine/solve.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Bellman's optimal backup, with Hastings' test: from one step to the next, two actions' Q move
// apart by at most the range of the change in the next values. While a state's best action leads
// by more than that, its other actions are not read, and the result is the same to the last bit.
class OptimalSweep {
  public:
    OptimalSweep(const Model& model, double* values, std::int32_t* policy)
        : model_(model),
          values_(values),
          policy_(policy),
          part_size_(std::max(1, 4096 / model.actions)),
          lead_(wide(model.states), 0),
          changes_(wide((model.states - 1) / part_size_ + 1)) {
        const std::int64_t end = model.outcomes.first[model.cell(0, model.states, 0)];
        terminates_ = std::find(model.outcomes.terminated, model.outcomes.terminated + end, true) !=
                      model.outcomes.terminated + end;
    }

    double* values(int step) const { return values_ + wide(step) * wide(model_.states + 1); }

    int begin(int step, double* next) {
        next[model_.states] = 0;
        Change all;
        if (terminates_) all.add(0, 0);
        for (const Change& part : changes_) all.add(part.low, part.size), all.add(part.high, 0);
        const bool comparable = step + 1 < model_.horizon && !model_.stage_dependent;
        drift_ = comparable ? all.high - all.low + kRounding * all.size : kInfinity;
        return static_cast<int>(changes_.size());
    }

    void operator()(int step, int part, int, const double* next, double* values) {
        const int first = part * part_size_, end = std::min(first + part_size_, model_.states);
        std::int32_t* const policy = policy_ + wide(step) * wide(model_.states);
        const std::int32_t* const later = policy + model_.states;
        Change change;
        for (int state = first; state < end; ++state) {
            if (drift_ < kInfinity && state + kAhead < end) {
                model_.prefetch(model_.cell(step, state + kAhead, later[state + kAhead]));
            }
            double& lead = lead_[wide(state)];
            if (lead > drift_) {
                lead -= drift_;
                policy[state] = later[state];
                values[state] = model_.q_value(model_.cell(step, state, later[state]), next);
            } else {
                const Best best = best_action(model_.cell(step, state, 0), next);
                lead = best.q - best.second - kRounding * std::abs(best.q);
                policy[state] = best.action;
                values[state] = best.q;
            }
            change.add(values[state] - next[state],
                       std::abs(values[state]) + std::abs(next[state]));
        }
        changes_[wide(part)] = change;
    }

  private:
    static constexpr double kRounding = 1e-9;  // far above the error of any sum in a backup
    static constexpr int kAhead = 24;

    struct Best {
        double q = -kInfinity, second = -kInfinity;
        int action = 0;
    };
    struct Change {
        double low = kInfinity, high = -kInfinity, size = 0;
        void add(double change, double magnitude) {
            low = std::min(low, change);
            high = std::max(high, change);
            size = std::max(size, magnitude);
        }
    };

    Best best_action(std::size_t first_cell, const double* next) const {
        Best best;
        for (int action = 0; action < model_.actions; ++action) {
            const double q = model_.q_value(first_cell + wide(action), next);
            best.action += (action - best.action) & -static_cast<int>(q > best.q);  // no branch
            best.second = std::max(best.second, std::min(q, best.q));
            best.q = std::max(best.q, q);
        }
        return best;
    }

    const Model& model_;
    double* values_;
    std::int32_t* policy_;
    int part_size_;
    bool terminates_;
    double drift_ = kInfinity;
    std::vector<double> lead_;
    std::vector<Change> changes_;
};

}  // namespace

void solve(const Model& model, double* values, std::int32_t* policy, Team& team) {
    OptimalSweep sweep(model, values, policy);
    std::fill_n(sweep.values(model.horizon), model.states, 0.0);
    backward_induction(sweep, model.horizon, team);
}

void fill_q_values(const Model& model, const double* values, double* q_values, Team& team) {
    const std::size_t cells = wide(model.states) * wide(model.actions);
    team.for_each(model.horizon, [&](int step, int) {
        const double* const next = values + wide(step + 1) * wide(model.states + 1);
        for (std::size_t cell = 0; cell < cells; ++cell) {
            q_values[wide(step) * cells + cell] =
                model.q_value(model.cell(step, 0, 0) + cell, next);
        }
    });
}

}  // namespace bu
