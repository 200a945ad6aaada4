#include "bindings/arguments.hpp"
#include "bindings/bound_agent.hpp"

namespace bu {
namespace {

// Q and the visits, flat. Then for each transition that waits: its step, state, action, next state
// and termination, and its reward.
py::object q_table_state(BoundAgent& self) {
    const std::optional<QTable>& table = self.idle().q_table;
    if (!table) return py::none();
    const auto& [q, visits, waiting] = table->state();
    const auto size = static_cast<py::ssize_t>(waiting.size());
    Integers moves({size, py::ssize_t{5}});
    Array<double> rewards(size);
    std::int64_t* move = moves.mutable_data();
    double* reward = rewards.mutable_data();
    for (const Transition& row : waiting) {
        for (const int n : {row.step, row.state, row.action, row.next_state, int{row.terminated}}) {
            *move++ = n;
        }
        *reward++ = row.reward;
    }
    return py::make_tuple(to_array(q), to_array(visits), moves, rewards);
}

void restore_q_table(BoundAgent& self, const Array<double>& q, const Integers& visits,
                     const py::tuple& waiting) {
    Agent& agent = self.idle();
    agent.q_table.value().restore(
        {to_vector(q), to_vector(visits), checked_transitions(agent.task, to_rows(waiting))});
}

}  // namespace

void bind_q_table(py::class_<BoundAgent>& agent) {
    using namespace py::literals;
    agent.def("q_table", &q_table_state)
        .def("restore_q_table", &restore_q_table, "q"_a, "visits"_a, "waiting"_a);
}

}  // namespace bu
