#include "engine/discounting.hpp"

#include <algorithm>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

struct DiscountedSweep {
    const Model& model;
    double discount;
    Acting acting;
    double* rows;
    const int part_size = std::max(1, 4096 / model.actions);
    std::vector<double> discounted = std::vector<double>(as_size(model.states + 1));

    double* values(int step) const { return rows + as_size(step) * discounted.size(); }

    int begin(int, const double* next) {
        for (std::size_t i = 0; i < discounted.size(); ++i) discounted[i] = discount * next[i];
        return (model.states - 1) / part_size + 1;
    }

    void operator()(int step, int part, int, const double*, double* values) const {
        const int first = part * part_size, end = std::min(first + part_size, model.states);
        for (int state = first; state < end; ++state) values[state] = back_up(step, state);
    }

    double back_up(int step, int state) const {
        const std::size_t place = as_size(step) * as_size(model.states) + as_size(state);
        const auto q_value = [&](int action) {
            return model.q_value(model.pair(step, state, action), discounted.data());
        };
        if (acting.actions) return q_value(acting.actions[place]);
        double value = 0;
        for (int action = 0; action < model.actions; ++action) {
            const double share = acting.shares[place * as_size(model.actions) + as_size(action)];
            if (share != 0) value += share * q_value(action);
        }
        return value;
    }
};

}  // namespace

void fill_discounted_values(const Model& model, double discount, Acting acting, double* values,
                            Team& team) {
    DiscountedSweep sweep{model, discount, acting, values};
    backward_induction(sweep, model.horizon, team);
}

}  // namespace bu
