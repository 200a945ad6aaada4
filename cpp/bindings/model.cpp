#include "bindings/common.hpp"
#include "engine/evaluate.hpp"
#include "engine/solve.hpp"

namespace bu {
namespace {

BoundModel make_model(int states, int actions, int horizon, bool stage_dependent,
                      const Array<std::int64_t>& first, const Array<double>& probability,
                      const Array<std::int32_t>& next_state, const Array<double>& reward,
                      const Array<bool>& terminated, const Array<double>& initial_distribution) {
    require_size("first", first,
                 as_size(stage_dependent ? horizon : 1) * as_size(states) * as_size(actions) + 1);
    const Outcomes outcomes{first.data(), probability.data(), next_state.data(), reward.data(),
                            terminated.data()};
    return {
        py::make_tuple(first, probability, next_state, reward, terminated),
        Model(states, actions, horizon, stage_dependent, outcomes, initial_distribution.data())};
}

Array<double> value_rows(const Model& model) {
    return Array<double>({model.horizon + 1, model.states + 1});
}

py::tuple solve_model(const BoundModel& self, double discount, const Array<double>& final_values,
                      int threads) {
    const Model& model = self.model;
    require_size("final values", final_values, as_size(model.states));
    Array<double> values = value_rows(model);
    Array<std::int32_t> policy({model.horizon, model.states});
    double* const values_out = values.mutable_data();
    std::int32_t* const policy_out = policy.mutable_data();
    std::copy_n(final_values.data(), model.states, values.mutable_data(model.horizon));
    without_gil(threads, [&](Team& team) { solve(model, discount, values_out, policy_out, team); });
    return py::make_tuple(values, policy);
}

Array<double> evaluate_policy(const BoundModel& self, const Array<std::int32_t>& policy,
                              int threads) {
    require_size("policy", policy, as_size(self.model.horizon) * as_size(self.model.states));
    Array<double> values = value_rows(self.model);
    double* const out = values.mutable_data();
    const PolicyView view{policy.data(), as_size(self.model.states)};
    without_gil(threads, [&](Team& team) { evaluate(self.model, view, out, team); });
    return values;
}

Array<double> model_q_values(const BoundModel& self, const Array<double>& values, int threads) {
    const Model& model = self.model;
    require_size("values", values, as_size(model.horizon + 1) * as_size(model.states + 1));
    Array<double> q({model.horizon, model.states, model.actions});
    double* const out = q.mutable_data();
    without_gil(threads, [&](Team& team) { fill_q_values(model, values.data(), out, team); });
    return q;
}

Array<double> mean_rewards(const BoundModel& self) {
    const Model& model = self.model;
    Array<double> rewards({model.stage_dependent ? model.horizon : 1, model.states, model.actions});
    double* const out = rewards.mutable_data();
    for (py::ssize_t pair = 0; pair < rewards.size(); ++pair) {
        out[pair] = model.mean_reward(static_cast<std::size_t>(pair));
    }
    return rewards;
}

}  // namespace

void bind_model(py::module_& module) {
    using namespace py::literals;
    py::class_<BoundModel>(module, "Model")
        .def(py::init(&make_model), "states"_a, "actions"_a, "horizon"_a, "stage_dependent"_a,
             "first"_a, "probability"_a, "next_state"_a, "reward"_a, "terminated"_a,
             "initial_distribution"_a)
        .def("solve", &solve_model, "discount"_a, "final_values"_a, "threads"_a)
        .def("evaluate", &evaluate_policy, "policy"_a, "threads"_a)
        .def("q_values", &model_q_values, "values"_a, "threads"_a)
        .def("mean_rewards", &mean_rewards);
}

}  // namespace bu
