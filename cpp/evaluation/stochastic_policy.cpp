#include "evaluation/stochastic_policy.hpp"

#include <algorithm>

#include "engine/induction.hpp"

namespace bu {
namespace {

struct SharesSweep {
    const Model& model;
    const double* shares;
    double* rows;
    const int part_size = std::max(1, 4096 / model.actions);

    double* values(int step) const { return rows + as_size(step) * as_size(model.states + 1); }
    int begin(int, const double*) const { return (model.states - 1) / part_size + 1; }

    void operator()(int step, int part, int, const double* next, double* values) const {
        const int first = part * part_size, end = std::min(first + part_size, model.states);
        for (int state = first; state < end; ++state) {
            const double* const row =
                shares +
                (as_size(step) * as_size(model.states) + as_size(state)) * as_size(model.actions);
            for (int action = 0; action < model.actions; ++action) {
                if (row[action] == 0) continue;  // its Q may be -infinity
                values[state] += row[action] * model.q_value(model.pair(step, state, action), next);
            }
        }
    }
};

}  // namespace

void evaluate_shares(const Model& model, const double* shares, double* values, Team& team) {
    std::fill_n(values, as_size(model.horizon + 1) * as_size(model.states + 1), 0.0);
    SharesSweep sweep{model, shares, values};
    backward_induction(sweep, model.horizon, team);
}

}  // namespace bu
