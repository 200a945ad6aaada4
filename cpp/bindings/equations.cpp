#include "bindings/common.hpp"
#include "equations/reachable.hpp"

namespace bu {
namespace {

template <class T>
using Strided = py::array_t<T, 0>;

// New arrays for a model's outcomes, in the order of `models.outcomes.Outcomes`.
struct NewOutcomes {
    NewOutcomes(std::size_t pairs, std::size_t room)
        : first(static_cast<py::ssize_t>(pairs + 1)),
          probability(static_cast<py::ssize_t>(room)),
          next_state(static_cast<py::ssize_t>(room)),
          reward(static_cast<py::ssize_t>(room)),
          terminated(static_cast<py::ssize_t>(room)) {}

    OutcomeArrays view() {
        return {first.mutable_data(), probability.mutable_data(), next_state.mutable_data(),
                reward.mutable_data(), terminated.mutable_data()};
    }
    py::tuple tuple() const {
        return py::make_tuple(first, probability, next_state, reward, terminated);
    }

    Integers first;
    Array<double> probability;
    Array<std::int32_t> next_state;
    Array<double> reward;
    Array<bool> terminated;
};

py::tuple merge_listed(const Array<std::int32_t>& pair, const Array<double>& probability,
                       const Array<std::int32_t>& next_state, const Array<double>& reward,
                       const Array<bool>& terminated, const Array<bool>& live,
                       const Array<bool>& ended, const Array<bool>& terminal, std::size_t actions,
                       double tolerance, std::size_t room) {
    const auto rows = static_cast<std::size_t>(pair.size());
    const auto pairs = static_cast<std::size_t>(live.size());
    require_size("probability", probability, rows);
    require_size("next_state", next_state, rows);
    require_size("reward", reward, rows);
    require_size("terminated", terminated, rows);
    require_size("ended", ended, pairs);
    const OutcomeList list{rows,          pair.data(),      probability.data(), next_state.data(),
                           reward.data(), terminated.data()};
    const PairRoles roles{pairs,        static_cast<std::size_t>(terminal.size()),
                          actions,      live.data(),
                          ended.data(), terminal.data()};
    NewOutcomes merged(pairs, room);
    const OutcomeArrays out = merged.view();
    const std::int64_t faulty = without_gil(
        1, [&](Team& team) { return merge_outcomes(list, roles, tolerance, out, team); });
    return py::make_tuple(faulty, merged.tuple());
}

template <class T>
EventView<T> event_view(const Strided<T>& array, const py::array& like) {
    EventView<T> view{array.data(), {}};
    for (int axis = 0; axis < 3; ++axis) {
        if (array.shape(axis) == 1) continue;
        if (array.shape(axis) != like.shape(axis)) throw std::logic_error("shapes differ");
        view.strides[axis] = array.strides(axis) / array.itemsize();
    }
    return view;
}

// `probability` is (states, actions, events), and the three after it broadcast to that.
void add_block(Reachable& search, const Integers& state, const Strided<double>& probability,
               const Strided<std::int64_t>& next_state, const Strided<double>& reward,
               const Strided<bool>& terminated) {
    require_size("state", state, static_cast<std::size_t>(probability.shape(0)));
    const EventBlock block{state.size(),
                           probability.shape(2),
                           state.data(),
                           event_view(probability, probability),
                           event_view(next_state, probability),
                           event_view(reward, probability),
                           event_view(terminated, probability)};
    const py::gil_scoped_release released;
    search.add(block);
}

py::tuple finish_search(Reachable& search) {
    Integers codes(static_cast<py::ssize_t>(search.states()));
    NewOutcomes merged(search.states() * search.actions(), search.outcomes());
    std::int64_t* const codes_out = codes.mutable_data();
    const OutcomeArrays out = merged.view();
    without_gil(1, [&](Team&) { search.finish(codes_out, out); });
    return py::make_tuple(codes, merged.tuple());
}

}  // namespace

void bind_equations(py::module_& module) {
    module.def("merge_outcomes", &merge_listed);
    py::class_<Reachable>(module, "Reachable")
        .def(py::init([](const Integers& starts, int actions, bool mean_rewards, bool keep) {
            return Reachable(to_vector(starts), actions, mean_rewards, keep);
        }))
        .def("take_pending", [](Reachable& search,
                                std::size_t most) { return to_array(search.take_pending(most)); })
        .def("add", &add_block)
        .def("finish", &finish_search)
        .def_property_readonly("states", &Reachable::states)
        .def_property_readonly("actions", &Reachable::actions)
        .def_property_readonly("outcomes", &Reachable::outcomes);
}

}  // namespace bu
