#include "neighbours/neighbours.hpp"

#include "bindings/common.hpp"
#include "neighbours/closeness.hpp"

namespace bu {
namespace {

Neighbours make_neighbours(const Array<float>& points) {
    if (points.ndim() != 2 || points.size() == 0 || points.size() > (1 << 30)) {
        throw std::logic_error("points must be a table of one or more rows and columns");
    }
    const float* const data = points.data();
    for (py::ssize_t i = 0; i < points.size(); ++i) {
        if (data[i] != data[i]) throw std::logic_error("a point holds NaN, which has no order");
    }
    return {data, static_cast<int>(points.shape(0)), static_cast<int>(points.shape(1))};
}

py::tuple search_neighbours(const Neighbours& tree, const Array<float>& queries, int k,
                            bool spread) {
    if (queries.ndim() != 2 || queries.shape(1) != tree.width() || k < 1) {
        throw std::logic_error("queries must be as wide as the points, and k at least 1");
    }
    k = std::min({k, tree.count(), Neighbours::kMost});
    const py::ssize_t count = queries.shape(0), width = tree.width();
    Array<std::int32_t> found({count, py::ssize_t{k}});
    Array<float> numbers({count, py::ssize_t{k}});
    const float* const query = queries.data();
    std::int32_t* const places = found.mutable_data();
    float* const out = numbers.mutable_data();
    const auto method = spread ? &Neighbours::spread : &Neighbours::nearest;
    without_gil(1, [&](Team& team) {
        for (py::ssize_t i = 0; i < count; ++i) {
            if (i % 1024 == 1023) team.poll();
            (tree.*method)(query + i * width, k, places + i * k, out + i * k);
        }
    });
    return py::make_tuple(found, numbers);
}

}  // namespace

void bind_neighbours(py::module_& module) {
    py::class_<Neighbours>(module, "Neighbours")
        .def(py::init(&make_neighbours), py::arg("points"))
        .def("search", &search_neighbours, py::arg("queries"), py::arg("k"), py::arg("spread"));
    module.def(
        "to_closeness",
        [](Array<double> table) { to_closeness(table.mutable_data(), table.size()); },
        py::arg("exponents").noconvert());
}

}  // namespace bu
