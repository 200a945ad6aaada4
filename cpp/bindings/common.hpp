#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "engine/model.hpp"
#include "support/team.hpp"

namespace py = pybind11;

namespace bu {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
    return {array.data(), array.data() + array.size()};
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
    return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

inline void require_size(const char* name, const py::array& array, std::size_t size) {
    if (static_cast<std::size_t>(array.size()) == size) return;
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(array.size()) +
                                " entries, not " + std::to_string(size));
}

// Runs work(team) without the GIL. It is taken back only to answer Ctrl-C, to call `progress`
// and to ask about memory.
template <class Work>
auto without_gil(int threads, const Work& work, py::handle progress = py::none()) {
    const auto check_in = [progress] {
        const py::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        if (!progress.is_none()) progress();
    };
    const auto require_memory = [](double bytes) {
        const py::gil_scoped_acquire gil;
        py::module_::import("bayes_ucbvi.base.limits").attr("require_memory")("this plan", bytes);
    };
    Team team(threads, Host{check_in, require_memory});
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
void bind_model(py::module_& module);

}  // namespace bu
