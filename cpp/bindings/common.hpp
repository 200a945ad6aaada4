#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "engine/model.hpp"
#include "support/error.hpp"
#include "support/team.hpp"

namespace py = pybind11;

namespace bu {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

using Integers = Array<std::int64_t>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
    return {array.data(), array.data() + array.size()};
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
    return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

// Python has checked the user's arrays by now, so a failure here is a fault of ours.
inline void require_size(const char* name, const py::array& array, std::size_t size) {
    if (static_cast<std::size_t>(array.size()) == size) return;
    throw std::logic_error(std::string(name) + " has " + std::to_string(array.size()) +
                           " entries, not " + std::to_string(size));
}

// What long work may call, each unless it is None: progress(), and require_memory(bytes).
struct Callbacks {
    py::handle progress = py::none(), require_memory = py::none();
};

// It takes the GIL back only to answer Ctrl-C and to call these.
Host python_host(Callbacks callbacks);

template <class Work>
auto without_gil(int threads, const Work& work, Callbacks callbacks = {}) {
    Team team(threads, python_host(callbacks));
    const py::gil_scoped_release released;
    return work(team);
}

// A model, with the arrays that it views.
struct BoundModel {
    py::tuple arrays;
    Model model;
};

void bind_agent(py::module_& module);
void bind_dirichlet(py::module_& module);
void bind_draws(py::module_& module);
void bind_equations(py::module_& module);
void bind_evaluation(py::module_& module);
void bind_model(py::module_& module);
void bind_neighbours(py::module_& module);
void bind_infinite_horizon(py::module_& module);
void bind_plan(py::module_& module);
void bind_stem(py::module_& module);
void bind_bayesian_trees(py::module_& module);

}  // namespace bu
