#include "engine/agent.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bindings/common.hpp"
#include "engine/atom_table.hpp"
#include "engine/episodes.hpp"
#include "engine/inference.hpp"

namespace bu {
namespace {

using Integers = Array<std::int64_t>;
using Table = std::pair<Integers, Array<double>>;

struct BoundAgent {
    Agent agent;
    int threads;
    bool busy = false;  // read and written only with the GIL

    // Python code can run in the middle of a plan: a custom backup, a progress bar or a signal
    // handler. It must not get at the agent.
    Agent& idle() {
        if (busy) throw std::runtime_error("the agent cannot be used while it is planning");
        return agent;
    }

    template <class Work>
    void work(const Work& work, py::handle progress = py::none()) {
        idle();
        struct Busy {
            bool& flag;
            ~Busy() { flag = false; }
        } const until_done{busy = true};
        without_gil(threads, work, progress);
    }
};

BoundAgent* make_agent(int states, int actions, int horizon, bool stage_dependent,
                       std::array<double, 5> bounds, bool terminates,
                       const Array<std::uint8_t>& available, const Array<double>& known_rewards,
                       const std::string& backup, const decltype(Recipe::settings)& settings,
                       const py::object& custom, std::uint64_t seed, int threads) {
    Recipe recipe{backup, settings};
    recipe.custom = [custom, states, cells = wide(states) * wide(actions)](
                        int step, const double* next, double* q) {
        const py::gil_scoped_acquire gil;
        const auto result = custom(step, Array<double>(states, next)).cast<Array<double>>();
        require_size("Q", result, cells);
        std::copy_n(result.data(), cells, q);
    };
    const Task::Rewards rewards{{bounds[0], bounds[1]}, {bounds[2], bounds[3]}, bounds[4]};
    return new BoundAgent{{Task(states, actions, horizon, stage_dependent, rewards, terminates,
                                to_vector(available), to_vector(known_rewards)),
                           recipe, seed},
                          threads};
}

int act(BoundAgent& self, std::int64_t step, std::int64_t state) {
    self.idle().check_place(step, state);
    const int now = static_cast<int>(step);
    if (self.agent.must_plan(now)) self.work([&](Team& team) { self.agent.policy_for(now, team); });
    return self.agent.solved_policy()[now][state];
}

void observe(BoundAgent& self, std::int64_t step, std::int64_t state, std::int64_t action,
             double reward, std::int64_t next_state, bool terminated) {
    self.idle().observe(self.agent.check(step, state, action, reward, next_state, terminated));
}

// The whole batch is checked before any of it is counted.
void observe_batch(BoundAgent& self, const Integers& step, const Integers& state,
                   const Integers& action, const Array<double>& reward, const Integers& next_state,
                   const Array<bool>& terminated) {
    Agent& agent = self.idle();
    std::vector<Transition> batch(static_cast<std::size_t>(step.size()));
    for (const py::array& column : {py::array(state), py::array(action), py::array(reward),
                                    py::array(next_state), py::array(terminated)}) {
        require_size("a column of the batch", column, batch.size());
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
        try {
            batch[i] = agent.check(step.data()[i], state.data()[i], action.data()[i],
                                   reward.data()[i], next_state.data()[i], terminated.data()[i]);
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument(error.what() +
                                        (" (entry " + std::to_string(i) + " of the batch)"));
        }
    }
    self.work([&](Team&) { agent.observe(batch); });
}

Array<std::int32_t> policy(BoundAgent& self) {
    const Task& task = self.agent.task;
    Array<std::int32_t> copy({task.horizon, task.states});
    std::int32_t* const out = copy.mutable_data();
    self.work([&](Team& team) {
        const PolicyView view = self.agent.policy(team);
        for (int step = 0; step < task.horizon; ++step) {
            std::copy_n(view[step], task.states, out + wide(step) * wide(task.states));
        }
    });
    return copy;
}

Array<double> q_values(BoundAgent& self) {
    const Task& task = self.agent.task;
    Array<double> q({task.horizon, task.states, task.actions});
    double* const out = q.mutable_data();
    self.work([&](Team& team) { self.agent.fill_q_values(out, team); });
    return q;
}

Integers visits(BoundAgent& self) {
    const Task& task = self.idle().task;
    Integers all({task.layers(), task.states, task.actions});
    std::fill_n(all.mutable_data(), all.size(), 0);
    for (int layer = 0; layer < task.layers(); ++layer) {
        std::int64_t* const out = all.mutable_data(layer);
        self.agent.counts.for_each_cell(layer, [&](const Cell& cell) {
            for (const Atom& atom : cell.seen) out[cell.index] += atom.count;
        });
    }
    return all;
}

Array<std::int32_t> recommend(BoundAgent& self) {
    Array<std::int32_t> best({self.agent.task.horizon, self.agent.task.states});
    std::int32_t* const out = best.mutable_data();
    self.work([&](Team& team) { Inference(self.agent, team).recommend(out); });
    return best;
}

Array<float> draw_gaps(BoundAgent& self, const Array<std::int32_t>& policy, int first_draw,
                       int draws, int first_step, int steps) {
    const Task& task = self.agent.task;
    require_size("policy", policy, wide(task.horizon) * wide(task.states));
    Array<float> gaps({draws, steps, task.states});
    float* const out = gaps.mutable_data();
    self.work([&](Team& team) {
        Inference inference(self.agent, team);
        inference.follow(policy.data());
        for (int draw = 0; draw < draws; ++draw) {
            inference.draw_values(first_draw + draw, first_step, first_step + steps,
                                  out + wide(draw) * wide(steps) * wide(task.states));
        }
    });
    return gaps;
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
    require_size("optimal", optimal, wide(model.model.states));
    require_size("returns", returns, static_cast<std::size_t>(regret.size()));
    const EpisodeLog log{regret.mutable_data(), returns.mutable_data(), finished.mutable_data(0)};
    const std::int64_t episodes = regret.size();
    self.work(
        [&](Team& team) { play(model.model, optimal.data(), self.agent, episodes, log, team); },
        progress);
}

Table to_python(const AtomTable& table) {
    const auto atoms = static_cast<py::ssize_t>(table.rewards.size());
    return {Integers({atoms, py::ssize_t{AtomTable::kColumns}}, table.integers.data()),
            to_array(table.rewards)};
}

AtomTable from_python(const Table& table) {
    require_size("the table of atoms", table.first,
                 static_cast<std::size_t>(table.second.size()) * AtomTable::kColumns);
    return {to_vector(table.first), to_vector(table.second)};
}

void restore(BoundAgent& self, const Table& planned, const Table& newer, std::int64_t plans,
             std::int64_t episodes, std::int64_t planned_episodes,
             std::map<int, std::int64_t> starts) {
    restore_atoms(self.idle(), from_python(planned), from_python(newer));
    self.agent.progress = {plans, episodes, planned_episodes, std::move(starts)};
}

}  // namespace

void bind_agent(py::module_& module) {
    using namespace py::literals;
    using Self = BoundAgent&;
    py::class_<BoundAgent>(module, "Agent")
        .def(py::init(&make_agent), "states"_a, "actions"_a, "horizon"_a, "stage_dependent"_a,
             "bounds"_a, "terminates"_a, "available"_a, "known_rewards"_a, "backup"_a, "settings"_a,
             "custom"_a, "seed"_a, "threads"_a)
        .def_readwrite("threads", &BoundAgent::threads)
        .def_property_readonly("scale", [](Self self) { return self.agent.task.scale; })
        .def_property_readonly("plans", [](Self self) { return self.agent.progress.plans; })
        .def_property_readonly("episodes", [](Self self) { return self.agent.progress.episodes; })
        .def_property_readonly("planned_episodes",
                               [](Self self) { return self.agent.progress.planned_episodes; })
        .def("starts", [](Self self) { return self.idle().progress.starts; })
        .def("plan", [](Self self) { self.work([&](Team& team) { self.agent.plan(team); }); })
        .def("act", &act, "step"_a.noconvert(), "state"_a.noconvert())
        .def("observe", &observe, "step"_a.noconvert(), "state"_a.noconvert(),
             "action"_a.noconvert(), "reward"_a, "next_state"_a.noconvert(),
             "terminated"_a.noconvert())
        .def("observe_batch", &observe_batch, "step"_a, "state"_a, "action"_a, "reward"_a,
             "next_state"_a, "terminated"_a)
        .def("policy", &policy)
        .def("q_values", &q_values)
        .def("visits", &visits)
        .def("recommend", &recommend)
        .def("draw_gaps", &draw_gaps, "policy"_a, "first_draw"_a, "draws"_a, "first_step"_a,
             "steps"_a)
        .def("return_bounds", &return_bounds)
        .def("play", &play_model, "model"_a, "optimal"_a, "regret"_a.noconvert(),
             "returns"_a.noconvert(), "finished"_a.noconvert(), "progress"_a)
        // A custom backup calls this one while the agent is busy: a plan leaves the atoms alone.
        .def(
            "planned_atoms_at",
            [](Self self, int step) {
                self.agent.check_place(step, 0);
                const int layer = self.agent.task.layer(step);
                return to_python(planned_atoms(self.agent, layer, layer + 1));
            },
            "step"_a)
        .def("atoms",
             [](Self self) {
                 return std::pair(
                     to_python(planned_atoms(self.idle(), 0, self.agent.task.layers())),
                     to_python(newer_atoms(self.agent)));
             })
        .def("restore", &restore, "planned"_a, "newer"_a, "plans"_a, "episodes"_a,
             "planned_episodes"_a, "starts"_a);
}

}  // namespace bu
