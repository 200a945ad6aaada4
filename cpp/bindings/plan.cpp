// One plan on weighted outcomes, with no agent.

#include "bindings/arguments.hpp"
#include "bindings/common.hpp"
#include "engine/evaluate.hpp"
#include "engine/planner.hpp"
#include "kernels/dispatch.hpp"

namespace bu {
namespace {

// Returns Q, (H, S, A), and a greedy policy, (H, S). `visits` is (S,) or empty.
py::tuple plan_once(py::handle told, py::handle given_recipe, const py::tuple& columns,
                    py::handle weight, const Array<double>& visits, int threads,
                    py::handle require_memory) {
    const Task task = to_task(told);
    const Recipe recipe = to_recipe(given_recipe, task, py::none());
    const Rows rows = to_rows(columns);
    const Column weights = to_real_column(weight, rows.size);
    const std::vector<double> state_visits = to_vector(visits);
    if (!state_visits.empty()) require_size("visits", visits, as_size(task.states));
    const std::size_t stride = as_size(task.tiling.padded_states());
    std::vector<std::int32_t> padded(as_size(task.horizon) * stride);
    Array<double> q({task.horizon, task.states, task.actions});
    Array<std::int32_t> policy({task.horizon, task.states});
    double* const q_values = q.mutable_data();

    const auto work = [&](Team& team) {
        const Key key(0);
        Evidence evidence(task, key);
        evidence.borrow(checked_pseudo_counts(task, rows, weights, false, team));
        evidence.commit();
        Packed packed(task);
        PlanRequest request{evidence, Scope::planned, packed, key, 0, team, padded.data()};
        if (recipe.backup != Recipe::Backup::empirical) {
            packed.pack(evidence, Scope::planned, task.tiling.tiles < 4 ? 1 : team.threads());
            request.steps = packed.set_state_visits(state_visits);
        }
        request.random_ties = false;
        request.q_values = q_values;
        kernels().make_planner(task, recipe, key)->plan(request);
    };
    without_gil(threads, work, {py::none(), require_memory});
    PolicyView{padded.data(), stride}.copy(task.horizon, task.states, policy.mutable_data());
    return py::make_tuple(q, policy);
}

}  // namespace

void bind_plan(py::module_& module) { module.def("plan", &plan_once); }

}  // namespace bu
