#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <chrono>
#include <vector>

#include "dirichlet/dirichlet_sum.hpp"

namespace py = pybind11;

namespace bu {
namespace {

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;

// Called without the GIL, and takes it only twenty times a second.
void answer_signals() {
    using Clock = std::chrono::steady_clock;
    thread_local Clock::time_point due;
    if (Clock::now() < due) return;
    const py::gil_scoped_acquire gil;
    due = Clock::now() + std::chrono::milliseconds(50);
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

DirichletSum make_law(const Array& alpha, const Array& values) {
    const py::gil_scoped_release no_gil;
    return DirichletSum({alpha.data(), alpha.data() + alpha.size()},
                        {values.data(), values.data() + values.size()}, answer_signals);
}

Array shaped_like(const Array& array) {
    return Array(std::vector<py::ssize_t>(array.shape(), array.shape() + array.ndim()));
}

template <typename Visit>
void for_each_point(const Array& points, Visit visit) {
    const double* data = points.data();
    const py::ssize_t size = points.size();
    const py::gil_scoped_release no_gil;
    for (py::ssize_t i = 0; i < size; ++i) {
        answer_signals();
        visit(i, data[i]);
    }
}

template <double (DirichletSum::*method)(double) const>
Array elementwise(const DirichletSum& law, const Array& points) {
    Array results = shaped_like(points);
    double* out = results.mutable_data();
    for_each_point(points, [&](py::ssize_t i, double point) { out[i] = (law.*method)(point); });
    return results;
}

py::tuple crossing_bounds(const DirichletSum& law, const Array& points) {
    Array lower = shaped_like(points), upper = shaped_like(points);
    double* lower_out = lower.mutable_data();
    double* upper_out = upper.mutable_data();
    for_each_point(points, [&](py::ssize_t i, double point) {
        const auto bounds = law.crossing_bounds(point);
        lower_out[i] = bounds.first;
        upper_out[i] = bounds.second;
    });
    return py::make_tuple(lower, upper);
}

}  // namespace

void bind_dirichlet(py::module_& module) {
    py::class_<DirichletSum>(module, "DirichletSum")
        .def(py::init(&make_law), py::arg("alpha"), py::arg("values"))
        .def("mean", &DirichletSum::mean)
        .def("deviation", &DirichletSum::deviation)
        .def("logsf", &elementwise<&DirichletSum::logsf>, py::arg("x"))
        .def("logcdf", &elementwise<&DirichletSum::logcdf>, py::arg("x"))
        .def("upper_quantile", &elementwise<&DirichletSum::upper_quantile>, py::arg("log_tail"))
        .def("lower_quantile", &elementwise<&DirichletSum::lower_quantile>, py::arg("log_tail"))
        .def("kinf", &elementwise<&DirichletSum::kinf>, py::arg("x"))
        .def("crossing_bounds", &crossing_bounds, py::arg("x"));
}

}  // namespace bu
