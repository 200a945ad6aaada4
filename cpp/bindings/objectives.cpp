#include "bindings/common.hpp"
#include "engine/discounting.hpp"
#include "infinite_horizon/discounted.hpp"
#include "infinite_horizon/loops.hpp"

namespace bu {
namespace {

// The data of an array that Python made for the engine: it is neither converted nor copied.
template <class T>
T* data_of(const py::handle& given, std::int64_t size) {
    if (given.is_none()) return nullptr;
    if (!Array<std::remove_const_t<T>>::check_(given)) {
        throw std::logic_error("an array has the wrong type or order");
    }
    const auto array = py::reinterpret_borrow<py::array>(given);
    require_size("an array", array, static_cast<std::size_t>(size));
    return static_cast<T*>(const_cast<void*>(array.data()));
}

// A view of `models.infinite_horizon.choices.Choices`.
Choices choices_of(const py::handle& given) {
    Choices choices{};
    choices.states = given.attr("states").cast<int>();
    choices.ends = given.attr("ends").cast<bool>();
    choices.first_row = data_of<const std::int64_t>(given.attr("first_row"), choices.states + 1);
    choices.first = data_of<const std::int64_t>(given.attr("first"), choices.rows() + 1);
    const std::int64_t entries = choices.first[choices.rows()];
    choices.probability = data_of<const double>(given.attr("probability"), entries);
    choices.successor = data_of<const std::int32_t>(given.attr("successor"), entries);
    choices.reward = data_of<const double>(given.attr("reward"), choices.rows());
    return choices;
}

double mean_rewards_of(py::handle first, py::handle probability, py::handle reward,
                       py::handle means) {
    const auto rows = static_cast<std::int64_t>(py::len(means));
    const auto* const firsts = data_of<const std::int64_t>(first, rows + 1);
    const auto* const chances = data_of<const double>(probability, firsts[rows]);
    const auto* const rewards = data_of<const double>(reward, firsts[rows]);
    double* const out = data_of<double>(means, rows);
    const py::gil_scoped_release released;
    return fill_mean_rewards(rows, firsts, chances, rewards, out);
}

void advantages_of(py::handle given, py::handle values, double discount, py::handle advantages,
                   py::handle slack, int threads) {
    const Choices choices = choices_of(given);
    const auto* const in = data_of<const double>(values, choices.states + 1);
    double* const out = data_of<double>(advantages, choices.rows());
    double* const bounds = data_of<double>(slack, choices.rows());
    without_gil(threads,
                [&](Team& team) { fill_advantages(choices, in, discount, out, bounds, team); });
}

py::tuple solve_choices(py::handle given, double discount, double aim, py::handle values,
                        py::handle policy, int threads) {
    const Choices choices = choices_of(given);
    const auto inexactness = given.attr("inexactness").cast<double>();
    double* const out = data_of<double>(values, choices.states + 1);
    std::int64_t* const rows = data_of<std::int64_t>(policy, choices.states);
    const Proof proof = without_gil(threads, [&](Team& team) {
        return solve_discounted(choices, discount, aim, inexactness, out, rows, team);
    });
    return py::make_tuple(proof.offset, proof.error);
}

void prune_rows(py::handle given, py::handle live, py::handle loop) {
    const Choices choices = choices_of(given);
    bool* const rows = data_of<bool>(live, choices.rows());
    std::int32_t* const labels = data_of<std::int32_t>(loop, choices.states);
    without_gil(1, [&](Team& team) {
        labels ? find_loops(choices, rows, labels, team) : drop_dead_ends(choices, rows, team);
    });
}

void discounted_values(const BoundModel& bound, double discount, py::handle best,
                       py::handle actions, py::handle shares, py::handle values, int threads) {
    const Model& model = bound.model;
    const std::int64_t places = std::int64_t{model.horizon} * model.states;
    const Acting acting{data_of<std::int32_t>(best, places),
                        data_of<const std::int32_t>(actions, places),
                        data_of<const double>(shares, places * model.actions)};
    double* const out = data_of<double>(values, places + model.horizon + model.states + 1);
    without_gil(threads,
                [&](Team& team) { fill_discounted_values(model, discount, acting, out, team); });
}

}  // namespace

void bind_objectives(py::module_& module) {
    module.def("fill_mean_rewards", &mean_rewards_of);
    module.def("fill_advantages", &advantages_of);
    module.def("solve_discounted", &solve_choices);
    module.def("prune_rows", &prune_rows);
    module.def("fill_discounted_values", &discounted_values);
}

}  // namespace bu
