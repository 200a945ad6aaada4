#include <tuple>

#include "bindings/common.hpp"
#include "dirichlet/dirichlet_sum.hpp"

namespace bu {
namespace {

using Checkpoint = DirichletSum::Checkpoint;

DirichletSum make_law(const Array<double>& alpha, const Array<double>& values) {
    return without_gil(1, [&](Team&) { return DirichletSum(to_vector(alpha), to_vector(values)); });
}

Array<double> shaped_like(const py::array& array) {
    return Array<double>(std::vector<py::ssize_t>(array.shape(), array.shape() + array.ndim()));
}

// Calls visit(index, point, checkpoint) without the GIL.
template <class Visit>
void for_each_point(const Array<double>& points, const Visit& visit) {
    const double* const data = points.data();
    const py::ssize_t size = points.size();
    without_gil(1, [&](Team& team) {
        const Checkpoint checkpoint = [&team] { team.poll(); };
        for (py::ssize_t i = 0; i < size; ++i) {
            team.poll();
            visit(i, data[i], checkpoint);
        }
    });
}

template <double (DirichletSum::*method)(double, const Checkpoint&) const>
Array<double> elementwise(const DirichletSum& law, const Array<double>& points) {
    Array<double> results = shaped_like(points);
    double* const out = results.mutable_data();
    for_each_point(points, [&](py::ssize_t i, double point, const Checkpoint& checkpoint) {
        out[i] = (law.*method)(point, checkpoint);
    });
    return results;
}

Array<double> kinf(const DirichletSum& law, const Array<double>& points) {
    Array<double> results = shaped_like(points);
    double* const out = results.mutable_data();
    for_each_point(points,
                   [&](py::ssize_t i, double x, const Checkpoint&) { out[i] = law.kinf(x); });
    return results;
}

py::tuple crossing_bounds(const DirichletSum& law, const Array<double>& points) {
    Array<double> lower = shaped_like(points), upper = shaped_like(points);
    double* const lower_out = lower.mutable_data();
    double* const upper_out = upper.mutable_data();
    for_each_point(points, [&](py::ssize_t i, double x, const Checkpoint&) {
        std::tie(lower_out[i], upper_out[i]) = law.crossing_bounds(x);
    });
    return py::make_tuple(lower, upper);
}

}  // namespace

void bind_dirichlet(py::module_& module) {
    using namespace py::literals;
    py::class_<DirichletSum>(module, "DirichletSum")
        .def(py::init(&make_law), "alpha"_a, "values"_a)
        .def("mean", &DirichletSum::mean)
        .def("deviation", &DirichletSum::deviation)
        .def("logsf", &elementwise<&DirichletSum::logsf>, "x"_a)
        .def("logcdf", &elementwise<&DirichletSum::logcdf>, "x"_a)
        .def("upper_quantile", &elementwise<&DirichletSum::upper_quantile>, "log_tail"_a)
        .def("lower_quantile", &elementwise<&DirichletSum::lower_quantile>, "log_tail"_a)
        .def("kinf", &kinf, "x"_a)
        .def("crossing_bounds", &crossing_bounds, "x"_a);
}

}  // namespace bu
