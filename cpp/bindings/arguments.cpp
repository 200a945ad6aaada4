#include "bindings/arguments.hpp"

#include <algorithm>
#include <utility>

namespace bu {
namespace {

std::optional<double> to_number(const py::object& number) {
    return number.is_none() ? std::nullopt : std::optional(number.cast<double>());
}

Task::Range to_range(const py::object& pair) {
    if (pair.is_none()) return {kInfinity, -kInfinity};
    const py::tuple ends = pair;
    return {ends[0].cast<double>(), ends[1].cast<double>()};
}

template <class T>
std::vector<T> to_vector_or_empty(const py::object& array) {
    return array.is_none() ? std::vector<T>() : to_vector(Array<T>(array));
}

Recipe::Backup to_backup(const std::string& name) {
    using Name = Recipe::Backup;
    static constexpr std::pair<const char*, Name> kNames[] = {
        {"sample", Name::sample},
        {"incremental", Name::incremental},
        {"fitted", Name::fitted},
        {"exact", Name::exact},
        {"practical", Name::practical},
        {"hoeffding", Name::hoeffding},
        {"bernstein", Name::bernstein},
        {"rlsvi", Name::rlsvi},
        {"psrl", Name::psrl},
        {"custom", Name::custom},
        {"empirical", Name::empirical},
        {"ucrl", Name::ucrl},
        {"eqo", Name::eqo},
        {"k_learning", Name::k_learning},
        {"q_learning", Name::q_learning},
    };
    for (const auto& [text, backup] : kNames) {
        if (name == text) return backup;
    }
    refuse("no backup is named ", name.c_str());
}

template <class T>
Column to_column(py::handle given, std::size_t size) {
    if (!py::isinstance<py::array_t<T>>(given)) throw std::logic_error("a column has a wrong type");
    const auto array = py::reinterpret_borrow<py::array>(given);
    if (array.ndim() != 1) throw std::logic_error("a column must have one dimension");
    require_size("a column", array, size);
    return {static_cast<const char*>(array.data()), array.strides(0), sizeof(T) == 4};
}

Column to_whole_column(py::handle array, std::size_t size) {
    return py::isinstance<py::array_t<std::int32_t>>(array) ? to_column<std::int32_t>(array, size)
                                                            : to_column<std::int64_t>(array, size);
}

}  // namespace

Task to_task(py::handle task) {
    return {task.attr("states").cast<int>(),
            task.attr("actions").cast<int>(),
            task.attr("rows").cast<int>(),
            task.attr("stage_dependent").cast<bool>(),
            {to_range(task.attr("continuing")), to_range(task.attr("terminating")),
             to_number(task.attr("max_return")).value_or(kInfinity)},
            task.attr("terminates").cast<bool>(),
            to_vector_or_empty<std::uint8_t>(task.attr("available")),
            to_vector_or_empty<double>(task.attr("known_rewards")),
            {task.attr("infinite").cast<bool>(), task.attr("average").cast<bool>(),
             task.attr("discount").cast<double>(),
             to_vector_or_empty<double>(task.attr("final_values"))},
            to_number(task.attr("forget")).value_or(0)};
}

Recipe to_recipe(py::handle given, const Task& task, const py::object& custom) {
    const py::tuple parts = py::reinterpret_borrow<py::object>(given);
    const py::object get = parts[1].attr("get");
    const auto setting = [&](const char* name) { return to_number(get(name)); };
    const auto read = [&](const char* name, double& field) {
        field = setting(name).value_or(field);
    };
    Recipe recipe(to_backup(parts[0].cast<std::string>()));
    read("tail", recipe.quantile.tail);
    read("prior_count", recipe.quantile.prior_count);
    recipe.quantile.rising = setting("rising").value_or(0) != 0;
    recipe.quantile.empirical_prior = setting("empirical_prior").value_or(0) != 0;
    recipe.lazy = setting("lazy").value_or(0) != 0;
    recipe.quantile.samples = static_cast<int>(setting("samples").value_or(1));
    recipe.quantile.pseudo_reward = setting("pseudo_reward");
    recipe.quantile.delta = setting("delta");
    read("delta", recipe.confidence.delta);
    recipe.confidence.episodes = setting("episodes");
    read("reward_scale", recipe.confidence.reward_scale);
    read("transition_scale", recipe.confidence.transition_scale);
    read("prior_count", recipe.psrl.transitions);
    read("reward_prior", recipe.psrl.rewards);
    read("scale", recipe.eqo.scale);
    read("growth", recipe.eqo.growth);
    read("scale", recipe.k_learning.scale);
    read("temperature", recipe.k_learning.temperature);
    read("scale", recipe.q_learning.scale);
    read("epsilon", recipe.q_learning.epsilon);
    read("initial", recipe.q_learning.initial);
    recipe.q_learning.learning_rate = setting("learning_rate");
    recipe.q_learning.rate_horizon = setting("rate_horizon");
    recipe.custom = [custom, states = task.states, pairs = task.pairs()](
                        const StepBounds& bounds, const double* next, double* q) {
        const py::gil_scoped_acquire gil;
        const Array<double> result = custom(bounds.step, Array<double>(states, next), bounds.lower,
                                            bounds.upper, bounds.new_layer);
        require_size("Q", result, pairs);
        std::copy_n(result.data(), pairs, q);
    };
    return recipe;
}

Column to_real_column(py::handle array, std::size_t size) { return to_column<double>(array, size); }

Rows to_rows(const py::tuple& columns) {
    const std::size_t size = py::len(columns[0]);
    return {size,
            to_whole_column(columns[0], size),
            to_whole_column(columns[1], size),
            to_whole_column(columns[2], size),
            to_real_column(columns[3], size),
            to_whole_column(columns[4], size),
            to_column<bool>(columns[5], size)};
}

}  // namespace bu
