#include "bindings/common.hpp"
#include "engine/discounting.hpp"
#include "infinite_horizon/chain.hpp"
#include "infinite_horizon/discounted.hpp"
#include "undiscounted/objectives.hpp"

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

// A view of `models.infinite_horizon.SparseMDP`.
SparseMdp to_sparse_mdp(const py::handle& given) {
    SparseMdp mdp{};
    mdp.states = given.attr("states").cast<int>();
    mdp.ends = given.attr("ends").cast<bool>();
    mdp.first_row = data_of<const std::int64_t>(given.attr("first_row"), mdp.states + 1);
    mdp.first = data_of<const std::int64_t>(given.attr("first"), mdp.rows() + 1);
    const std::int64_t entries = mdp.first[mdp.rows()];
    mdp.probability = data_of<const double>(given.attr("probability"), entries);
    mdp.successor = data_of<const std::int32_t>(given.attr("successor"), entries);
    mdp.reward = data_of<const double>(given.attr("reward"), mdp.rows());
    return mdp;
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
    const SparseMdp mdp = to_sparse_mdp(given);
    const auto* const in = data_of<const double>(values, mdp.states + 1);
    double* const out = data_of<double>(advantages, mdp.rows());
    double* const bounds = data_of<double>(slack, mdp.rows());
    without_gil(threads,
                [&](Team& team) { fill_advantages(mdp, in, discount, out, bounds, team); });
}

py::tuple solve_sparse_mdp(py::handle given, double discount, double aim, py::handle values,
                           py::handle policy, int threads) {
    const SparseMdp mdp = to_sparse_mdp(given);
    const auto inexactness = given.attr("inexactness").cast<double>();
    double* const out = data_of<double>(values, mdp.states + 1);
    std::int64_t* const rows = data_of<std::int64_t>(policy, mdp.states);
    const ErrorBound proof = without_gil(threads, [&](Team& team) {
        return solve_discounted(mdp, discount, aim, inexactness, out, rows, team);
    });
    return py::make_tuple(proof.offset, proof.error);
}

template <class T>
undiscounted::Column<T> column_of(const T* data, std::int64_t size) {
    return undiscounted::tabulate(size, [&](std::int64_t i) { return data[i]; });
}

template <class T>
py::object array_of_column(const undiscounted::Column<T>& column) {
    return Array<T>(column.size(), column.data());
}

// Returns the fields of `models.infinite_horizon.Optimum`.
py::tuple solve_infinite_horizon(py::handle given, py::handle rows, py::handle shares,
                                 double discount, bool average, double tolerance, int threads) {
    const SparseMdp view = to_sparse_mdp(given);
    const auto inexactness = given.attr("inexactness").cast<double>();
    const auto* const chosen = data_of<const std::int64_t>(rows, view.states);
    const auto* const mix = data_of<const double>(shares, view.rows());
    undiscounted::Reals relative;
    std::optional<undiscounted::Cycle> cycle;
    bool ends = false;
    const undiscounted::Optimum found = without_gil(threads, [&](Team& team) {
        undiscounted::Process mdp(view, inexactness, team);
        if (chosen) mdp = mdp.following(column_of(chosen, view.states));
        if (mix) mdp = mdp.mixing(mix);
        ends = mdp.ends;
        if (tolerance == 0) tolerance = default_tolerance(mdp);
        if (average) return solve_average(mdp, tolerance, relative);
        if (discount < 1) return solve_with_discount(mdp, discount, tolerance);
        return solve_total(mdp, tolerance, cycle);
    });
    const py::object values = array_of_column(found.values), none = py::none();
    return py::make_tuple(
        average ? array_of_column(relative) : values, array_of_column(found.rows), found.error,
        average ? values : none, tolerance, ends,
        cycle ? py::object(py::make_tuple(cycle->row, cycle->low, cycle->high)) : none);
}

py::object gain_changes_of(py::handle given, py::handle gains, double error, int threads) {
    const SparseMdp view = to_sparse_mdp(given);
    const auto column = column_of(data_of<const double>(gains, view.states), view.states);
    return array_of_column(without_gil(threads, [&](Team& team) {
        return gain_changes(undiscounted::Process(view, 0, team), column, error);
    }));
}

// For each row of `probability`, (n, entries), turns that row of `x`, (n, S), into a solution.
void solve_chains(ChainSolver& solver, py::handle given, py::handle shares, py::handle probability,
                  double discount, double aim, bool transposed, py::handle x) {
    SparseMdp mdp = to_sparse_mdp(given);
    const auto size = static_cast<std::int64_t>(py::len(x)), entries = mdp.first[mdp.rows()];
    const auto* const row_shares = data_of<const double>(shares, mdp.rows());
    mdp.probability = data_of<const double>(probability, size * entries);
    double* out = data_of<double>(x, size * mdp.states);
    without_gil(1, [&](Team& team) {
        Chain chain;
        for (std::int64_t i = 0; i < size; ++i, mdp.probability += entries) {
            chain.follow(mdp, row_shares, discount);
            std::vector<double> solution(out, out + mdp.states);
            solver.solve(chain, solution, aim, team, transposed);
            out = std::copy(solution.begin(), solution.end(), out);
            team.poll();
        }
    });
}

void discounted_values(const BoundModel& bound, double discount, py::handle actions,
                       py::handle shares, py::handle values, int threads) {
    const Model& model = bound.model;
    const std::int64_t places = std::int64_t{model.horizon} * model.states;
    const Acting acting{data_of<const std::int32_t>(actions, places),
                        data_of<const double>(shares, places * model.actions)};
    double* const out = data_of<double>(values, places + model.horizon + model.states + 1);
    without_gil(threads,
                [&](Team& team) { fill_discounted_values(model, discount, acting, out, team); });
}

}  // namespace

void bind_infinite_horizon(py::module_& module) {
    module.def("fill_mean_rewards", &mean_rewards_of);
    module.def("fill_advantages", &advantages_of);
    module.def("solve_discounted", &solve_sparse_mdp);
    py::class_<ChainSolver>(module, "ChainSolver")
        .def(py::init([] { return ChainSolver(0.4); }))
        .def("solve", &solve_chains);
    module.def("solve_infinite_horizon", &solve_infinite_horizon);
    module.def("gain_changes", &gain_changes_of);
    module.def("fill_discounted_values", &discounted_values);
}

}  // namespace bu
