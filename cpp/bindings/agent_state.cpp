#include <algorithm>
#include <cmath>

#include "bindings/bound_agent.hpp"
#include "engine/atom_table.hpp"
#include "engine/rows.hpp"

namespace bu {
namespace {

py::tuple to_python(const AtomTable& table) {
    const auto atoms = static_cast<py::ssize_t>(table.rewards.size());
    return py::make_tuple(
        Integers({atoms, py::ssize_t{AtomTable::kColumns}}, table.integers.data()),
        to_array(table.rewards), to_array(table.faded));
}

AtomTable to_atom_table(const py::tuple& table) {
    AtomTable atoms{to_vector(Integers(table[0])), to_vector(Array<double>(table[1])),
                    to_vector(Array<double>(table[2]))};
    if (atoms.integers.size() != atoms.rewards.size() * AtomTable::kColumns) {
        refuse("the table of atoms does not have one row for each reward");
    }
    return atoms;
}

py::tuple atoms(BoundAgent& self) {
    const Agent& agent = self.idle();
    return py::make_tuple(to_python(seen_atoms(agent, Scope::planned, 0, agent.task.layers())),
                          to_python(newer_atoms(agent)));
}

py::tuple weighted_atoms(BoundAgent& self) {
    return to_python(seen_atoms(self.idle(), Scope::seen, 0, self.agent.task.layers()));
}

py::tuple all_seen_atoms(BoundAgent& self) {
    const py::tuple table = to_python(whole_atoms(self.idle()));
    return py::make_tuple(table[0], table[1]);
}

// The layer, state, action, next state and termination of each outcome, its reward and weight,
// and whether the layers matter.
py::tuple pseudo_count_table(const Task& task, const PseudoCounts& pseudo_counts,
                             Span<PseudoCounts::Pair> pairs) {
    py::ssize_t size = 0;
    for (const PseudoCounts::Pair& pair : pairs) size += static_cast<py::ssize_t>(pair.size);
    Array<std::int32_t> integers({size, py::ssize_t{5}});
    Array<double> reals({size, py::ssize_t{2}});
    std::int32_t* integer = integers.mutable_data();
    double* real = reals.mutable_data();
    for (const PseudoCounts::Pair& pair : pairs) {
        const int state = pair.index / task.actions, action = pair.index % task.actions;
        for (const Outcome& outcome : pseudo_counts.outcomes(pair)) {
            for (const int value :
                 {pair.layer, state, action, outcome.next_state, int{outcome.terminated}}) {
                *integer++ = value;
            }
            *real++ = outcome.reward;
            *real++ = outcome.weight;
        }
    }
    return py::make_tuple(integers, reals, pseudo_counts.by_layer());
}

py::tuple pseudo_count_tables(BoundAgent& self) {
    const Evidence& evidence = self.idle().evidence;
    const auto table = [&](Scope scope) -> py::object {
        const PseudoCounts& pseudo_counts = evidence.pseudo_counts(scope);
        return pseudo_count_table(self.agent.task, pseudo_counts, pseudo_counts.pairs());
    };
    return py::make_tuple(table(Scope::planned),
                          evidence.has_new_pseudo_counts() ? table(Scope::latest) : py::none());
}

// A custom backup calls this one while the agent is busy: a plan leaves the evidence alone.
py::tuple planned_at(BoundAgent& self, int step) {
    const Task& task = self.agent.task;
    check_place(task, step, 0);
    const int layer = task.layer(step);
    const PseudoCounts& pseudo_counts = self.agent.evidence.pseudo_counts(Scope::planned);
    return py::make_tuple(
        to_python(seen_atoms(self.agent, Scope::planned, layer, layer + 1)),
        pseudo_count_table(task, pseudo_counts, pseudo_counts.pairs(layer, 0, task.pairs())));
}

Integers visits(BoundAgent& self) {
    const Task& task = self.idle().task;
    Integers all({task.layers(), task.states, task.actions});
    std::fill_n(all.mutable_data(), all.size(), 0);
    for (std::size_t tile = 0; tile < task.all_tiles(); ++tile) {
        std::int64_t* const out =
            all.mutable_data() + as_size(task.layer_of_tile(tile)) * task.pairs();
        for (const PairEvidence& pair : self.agent.evidence.pairs(Scope::seen, tile)) {
            out[pair.index] = std::llround(pair.seen_weight());
        }
    }
    return all;
}

py::dict starts(BoundAgent& self) {
    py::dict counts;
    for (const auto& [state, count] : self.idle().progress.starts) counts[py::int_(state)] = count;
    return counts;
}

// What the next plan's timing and first values depend on.
py::tuple schedule(BoundAgent& self) {
    const Agent::Progress& progress = self.idle().progress;
    const StepClock& clock = progress.clock;
    return py::make_tuple(py::make_tuple(clock.steps, clock.planned_steps, clock.last_interval,
                                         int{clock.doubled}, progress.position + 1),
                          to_array(progress.start_values), to_array(progress.settled_values));
}

// For each mask: its state, the actions that it forbids, and the steps at which it was given.
py::list masks(BoundAgent& self) {
    py::list all;
    for (const auto& [state, given] : self.idle().masks().states()) {
        for (const Masks::Mask& mask : given) {
            all.append(py::make_tuple(state, to_array(mask.forbidden), to_array(mask.steps)));
        }
    }
    return all;
}

void restore(BoundAgent& self, const py::tuple& planned, const py::tuple& newer,
             const py::dict& progress) {
    restore_atoms(self.idle(), to_atom_table(planned), to_atom_table(newer));
    const auto number = [&](const char* name) { return progress[name].cast<std::int64_t>(); };
    const auto values = [&](const char* name) { return to_vector(Array<double>(progress[name])); };
    self.agent.progress = {
        number("plans"),
        number("episodes"),
        number("planned_episodes"),
        {},
        {number("steps"), number("planned_steps"), number("last_interval"), number("doubled") != 0},
        static_cast<int>(number("position")) - 1,
        values("start_values"),
        values("settled_values")};
    for (const auto& [state, count] : py::dict(progress["starts"])) {
        self.agent.progress.starts[state.cast<int>()] = count.cast<std::int64_t>();
    }
}

}  // namespace

void bind_agent_state(py::class_<BoundAgent>& agent) {
    using namespace py::literals;
    agent.def("atoms", &atoms)
        .def("weighted_atoms", &weighted_atoms)
        .def("seen_atoms", &all_seen_atoms)
        .def("pseudo_counts", &pseudo_count_tables)
        .def("planned_at", &planned_at, "step"_a)
        .def("visits", &visits)
        .def("starts", &starts)
        .def("schedule", &schedule)
        .def("masks", &masks)
        .def("restore", &restore, "planned"_a, "newer"_a, "progress"_a);
}

}  // namespace bu
