#include "bindings/common.hpp"
#include "evaluation/model_draws.hpp"
#include "evaluation/occupancy.hpp"
#include "evaluation/safe_improvement.hpp"
#include "evaluation/sample_split.hpp"
#include "evaluation/stochastic_policy.hpp"

namespace bu {
namespace {

// The data of an array that the caller keeps, or null for None.
template <class T>
const T* viewed(const char* name, py::handle given, std::size_t size) {
    if (given.is_none()) return nullptr;
    if (!py::isinstance<Array<T>>(given)) {
        throw std::logic_error(std::string(name) + " has the wrong type or layout");
    }
    const auto array = py::reinterpret_borrow<py::array>(given);
    require_size(name, array, size);
    return static_cast<const T*>(array.data());
}

// Python's Sample has checked its numbers, and keeps its arrays.
Sample to_sample(py::handle given) {
    const auto number = [&](const char* name) { return given.attr(name).cast<int>(); };
    const auto length = [&](const char* name) { return py::len(given.attr(name)); };
    const auto view = [&](const char* name, std::size_t size, auto*& data) {
        data = viewed<std::decay_t<decltype(*data)>>(name, given.attr(name), size);
    };
    Sample sample{};
    sample.states = number("states"), sample.actions = number("actions");
    sample.horizon = number("horizon");
    sample.discount = given.attr("discount").cast<double>();
    sample.stage_dependent = number("layers") > 1, sample.allowed_by_step = length("allowed") > 1;
    const std::size_t pairs = length("action"), atoms = length("next");
    view("first_pair", sample.row(number("layers"), 0) + 1, sample.first_pair);
    view("action", pairs, sample.action);
    view("first_atom", pairs + 1, sample.first_atom);
    view("next", atoms, sample.next);
    view("reward", atoms, sample.reward);
    view("count", atoms, sample.count);
    view("final_values", as_size(sample.states), sample.final_values);
    view("allowed", length("allowed") * sample.row(sample.actions, 0), sample.allowed);
    return sample;
}

std::size_t all_rows(const Sample& sample) { return sample.row(sample.horizon, 0); }

PolicyTable to_policy_table(const Sample& sample, py::handle policy) {
    if (py::isinstance<Array<std::int32_t>>(policy)) {
        return {viewed<std::int32_t>("policy", policy, all_rows(sample)), nullptr};
    }
    return {nullptr, viewed<double>("policy", policy, all_rows(sample) * as_size(sample.actions))};
}

template <class T>
T* filled(const char* name, py::handle given, std::size_t size) {
    return const_cast<T*>(viewed<T>(name, given, size));
}

// One way to call the engine, so that each function does not compile its own.
void run_on(py::handle sample, const std::function<void(Team&)>& work) {
    without_gil(sample.attr("threads").cast<int>(), work);
}

void fill_draw_values(py::handle given, py::handle policy, py::handle weights, py::handle untried,
                      py::handle unseen, py::handle target, bool raises, py::handle values,
                      py::handle best) {
    const Sample sample = to_sample(given);
    const PolicyTable table = to_policy_table(sample, policy);
    const std::size_t size = py::len(values), steps = py::len(values[py::int_(0)]);
    const ModelDraws draws{
        static_cast<int>(size),
        viewed<double>("weights", weights, size * static_cast<std::size_t>(sample.atom_count())),
        viewed<double>("untried", untried, as_size(sample.horizon)),
        viewed<double>("unseen", unseen, size * static_cast<std::size_t>(sample.pair_count())),
        viewed<double>("target", target, as_size(sample.horizon)),
        raises};
    auto* const out = filled<double>("values", values, size * steps * as_size(sample.states));
    auto* const actions = filled<std::int32_t>("best", best, all_rows(sample));
    run_on(given, [&](Team& team) {
        draw_values(sample, table, draws, static_cast<int>(steps), out, actions, team);
    });
}

void fill_occupancy(py::handle given, py::handle policy, py::handle start, py::handle values,
                    py::handle target, py::handle visits, py::handle score, py::handle leverage) {
    const Sample sample = to_sample(given);
    const PolicyTable table = to_policy_table(sample, policy);
    const std::size_t kinds = py::len(target),
                      pairs = static_cast<std::size_t>(sample.pair_count());
    const auto* const from = viewed<double>("start", start, as_size(sample.states));
    const auto* const rows = viewed<double>("values", values, all_rows(sample));
    const auto* const targets = viewed<double>("target", target, kinds * as_size(sample.horizon));
    const Occupancy flows{
        filled<double>("visits", visits, all_rows(sample)),
        filled<double>("score", score, static_cast<std::size_t>(sample.atom_count())),
        filled<double>("leverage", leverage, kinds * pairs)};
    run_on(given, [&](Team& team) {
        trace_occupancy(sample, table, from, rows, targets, static_cast<int>(kinds), flows, team);
    });
}

void improve_shares(py::handle given, py::handle threshold, double most_shrinkage,
                    py::handle bounds, py::handle last, py::handle shares) {
    const Sample sample = to_sample(given);
    const auto pairs = static_cast<std::size_t>(sample.pair_count());
    const SafetyRule rule{viewed<double>("threshold", threshold, pairs), most_shrinkage,
                          viewed<double>("bounds", bounds, 2 * as_size(sample.horizon)),
                          viewed<double>("last", last, as_size(sample.states))};
    auto* const out = filled<double>("shares", shares, all_rows(sample) * as_size(sample.actions));
    run_on(given, [&](Team& team) { improve_safely(sample, rule, out, team); });
}

void fill_half(py::handle given, std::uint64_t seed, int number, py::handle half) {
    const Sample sample = to_sample(given);
    auto* const out = filled<double>("half", half, static_cast<std::size_t>(sample.atom_count()));
    run_on(given, [&](Team&) { draw_half(sample, Key(seed) / Purpose::interval / number, out); });
}

void fill_mixed_values(const BoundModel& bound, py::handle policy, int threads, py::handle values) {
    const Model& model = bound.model;
    const std::size_t steps = as_size(model.horizon), states = as_size(model.states);
    const auto* const shares =
        viewed<double>("shares", policy, steps * states * as_size(model.actions));
    auto* const out = filled<double>("values", values, (steps + 1) * (states + 1));
    without_gil(threads, [&](Team& team) { evaluate_shares(model, shares, out, team); });
}

}  // namespace

void bind_evaluation(py::module_& module) {
    module.def("fill_draw_values", &fill_draw_values);
    module.def("fill_occupancy", &fill_occupancy);
    module.def("improve_shares", &improve_shares);
    module.def("fill_half", &fill_half);
    module.def("fill_mixed_values", &fill_mixed_values);
}

}  // namespace bu
