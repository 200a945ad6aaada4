#include "bindings/arguments.hpp"
#include "bindings/bound_agent.hpp"
#include "engine/episodes.hpp"
#include "engine/mean_plan.hpp"
#include "kernels/dispatch.hpp"

namespace bu {
namespace {

BoundAgent* make_agent(const py::object& told, const py::object& recipe, std::uint64_t seed,
                       const py::object& require_memory, const py::object& custom) {
    Task task = to_task(told);
    Recipe settings = to_recipe(recipe, task, custom);
    return new BoundAgent{
        {std::move(task), std::move(settings), seed, kernels().make_planner}, 1, require_memory};
}

void set_mask(BoundAgent& self, std::int64_t step, std::int64_t state, const Array<bool>& allowed) {
    const Task& task = self.idle().task;
    check_place(task, step, state);
    require_size("mask", allowed, as_size(task.actions));
    const int place = static_cast<int>(state);
    self.agent.forbid(task.folded(step), place, checked_forbidden(task, place, allowed.data()));
}

// The whole batch is checked before any of it is counted.
void observe_batch(BoundAgent& self, const py::tuple& columns) {
    const Rows rows = to_rows(columns);
    self.work([&](Team&) { self.agent.observe(checked_transitions(self.agent.task, rows)); });
}

void borrow(BoundAgent& self, const py::tuple& columns, const py::object& weight, bool by_step) {
    const Rows rows = to_rows(columns);
    const Column weights = to_real_column(weight, rows.size);
    PseudoCounts pseudo_counts;
    self.work([&](Team& team) {
        pseudo_counts = checked_pseudo_counts(self.agent.task, rows, weights, by_step, team);
    });
    self.agent.evidence.borrow(std::move(pseudo_counts));
}

Array<std::int32_t> policy(BoundAgent& self) {
    const Task& task = self.agent.task;
    Array<std::int32_t> copy({task.horizon, task.states});
    std::int32_t* const out = copy.mutable_data();
    self.work([&](Team& team) { self.agent.policy(team).copy(task.horizon, task.states, out); });
    return copy;
}

Array<double> q_values(BoundAgent& self) {
    const Task& task = self.agent.task;
    Array<double> q({task.horizon, task.states, task.actions});
    double* const out = q.mutable_data();
    self.work([&](Team& team) { self.agent.fill_q_values(out, team); });
    return q;
}

Array<double> mean_q_values(BoundAgent& self) {
    const Task& task = self.agent.task;
    Array<double> q({task.horizon, task.states, task.actions});
    double* const out = q.mutable_data();
    self.work([&](Team& team) { plan_on_means(self.agent, nullptr, out, team); });
    return q;
}

Array<std::int32_t> recommend(BoundAgent& self) {
    Array<std::int32_t> best({self.agent.task.horizon, self.agent.task.states});
    std::int32_t* const out = best.mutable_data();
    self.work([&](Team& team) { plan_on_means(self.agent, out, nullptr, team); });
    return best;
}

Array<double> return_bounds(const BoundAgent& self) {
    const Task& task = self.agent.task;
    Array<double> bounds({2, task.horizon});
    for (int step = 0; step < task.horizon; ++step) {
        bounds.mutable_at(0, step) = task.lower(step);
        bounds.mutable_at(1, step) = task.upper(step);
    }
    return bounds;
}

void play_model(BoundAgent& self, const BoundModel& model, const Array<double>& optimal,
                Array<double> regret, Array<double> returns, Integers finished,
                const py::object& progress) {
    require_size("optimal", optimal, as_size(model.model.states));
    require_size("returns", returns, static_cast<std::size_t>(regret.size()));
    const EpisodeLog log{regret.mutable_data(), returns.mutable_data(), finished.mutable_data(0)};
    const std::int64_t episodes = regret.size();
    self.work(
        [&](Team& team) { play(model.model, optimal.data(), self.agent, episodes, log, team); },
        progress);
}

void walk_model(BoundAgent& self, const BoundModel& model, Array<double> pairs,
                Array<double> rewards, Integers finished, const py::object& progress) {
    require_size("rewards", rewards, static_cast<std::size_t>(pairs.size()));
    const StepLog log{pairs.mutable_data(), rewards.mutable_data(), finished.mutable_data(0)};
    const std::int64_t steps = pairs.size();
    self.work([&](Team& team) { walk(model.model, self.agent, steps, log, team); }, progress);
}

void recover_from_fork(BoundAgent& self) {
    if (self.busy) self.agent.abandon_planner();
    self.busy = false;
}

}  // namespace

void bind_agent(py::module_& module) {
    using namespace py::literals;
    using Self = BoundAgent&;
    py::class_<BoundAgent> agent(module, "Agent");
    agent.def(py::init(&make_agent), "task"_a, "recipe"_a, "seed"_a, "require_memory"_a, "custom"_a)
        .def_readwrite("threads", &BoundAgent::threads)
        .def_property_readonly(
            "scale", +[](Self self) { return self.agent.task.scale; })
        .def_property_readonly(
            "plans", +[](Self self) { return self.agent.progress.plans; })
        .def_property_readonly(
            "episodes", +[](Self self) { return self.agent.progress.episodes; })
        .def_property_readonly(
            "planned_episodes", +[](Self self) { return self.agent.progress.planned_episodes; })
        .def_property_readonly(
            "steps", +[](Self self) { return self.agent.progress.clock.steps; })
        .def(
            "plan", +[](Self self) { self.work([&](Team& team) { self.agent.plan(team); }); })
        .def("recover_from_fork", &recover_from_fork)
        .def("set_mask", &set_mask, "step"_a.noconvert(), "state"_a.noconvert(), "allowed"_a)
        .def("observe_batch", &observe_batch, "columns"_a)
        .def("borrow", &borrow, "columns"_a, "weight"_a, "by_step"_a)
        .def("policy", &policy)
        .def("q_values", &q_values)
        .def("mean_q_values", &mean_q_values)
        .def("recommend", &recommend)
        .def("return_bounds", &return_bounds)
        .def("play", &play_model, "model"_a, "optimal"_a, "regret"_a.noconvert(),
             "returns"_a.noconvert(), "finished"_a.noconvert(), "progress"_a)
        .def("walk", &walk_model);
    bind_agent_state(agent);
    bind_q_table(agent);
    bind_agent_steps(agent);
}

}  // namespace bu
