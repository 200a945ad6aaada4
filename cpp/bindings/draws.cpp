#include <algorithm>
#include <cmath>

#include "bindings/common.hpp"
#include "kernels/dispatch.hpp"

namespace bu {
namespace {

std::vector<double> checked_alpha(const Array<double>& alpha) {
    std::vector<double> copy = to_vector(alpha);
    const bool valid =
        std::all_of(copy.begin(), copy.end(), [](double a) { return a >= 0 && std::isfinite(a); });
    if (!valid || std::none_of(copy.begin(), copy.end(), [](double a) { return a > 0; })) {
        throw InputError("alpha must be finite, not negative, and not all 0");
    }
    return copy;
}

Array<double> dirichlet_means(const Array<double>& alpha, const Array<double>& values,
                              py::ssize_t size, std::uint64_t seed) {
    const std::vector<double> shapes = checked_alpha(alpha);
    require_size("values", values, shapes.size());
    Array<double> means(size);
    double* const out = means.mutable_data();
    const auto draw = kernels().dirichlet_means;
    without_gil(1,
                [&](Team& team) { draw({shapes, Key(seed), 0, size, team}, values.data(), out); });
    return means;
}

Array<double> dirichlet_weights(const Array<double>& alpha, py::ssize_t size, std::uint64_t seed,
                                std::int64_t first) {
    const std::vector<double> shapes = checked_alpha(alpha);
    Array<double> weights({size, alpha.size()});
    double* const out = weights.mutable_data();
    const auto draw = kernels().dirichlet_weights;
    without_gil(1, [&](Team& team) { draw({shapes, Key(seed), first, size, team}, out); });
    return weights;
}

#ifdef BU_PROBES
Array<float> gamma_draws(const Array<float>& shapes, int samples, std::uint64_t seed) {
    const int size = static_cast<int>(shapes.size());
    Array<float> draws({samples, size});
    kernels().gamma_draws(shapes.data(), size, samples, Key(seed), draws.mutable_data());
    return draws;
}

Array<std::int32_t> select_largest(const Array<std::int32_t>& draws, int rank) {
    if (draws.ndim() != 2 || rank < 1 || rank > draws.shape(0)) {
        throw InputError("draws must be a matrix with at least `rank` rows");
    }
    Array<std::int32_t> chosen(draws.shape(1));
    kernels().select_largest(draws.data(), static_cast<int>(draws.shape(1)),
                             static_cast<int>(draws.shape(0)), rank, chosen.mutable_data());
    return chosen;
}
#endif

}  // namespace

void bind_draws(py::module_& module) {
    using namespace py::literals;
    module.def("dirichlet_means", &dirichlet_means, "alpha"_a, "values"_a, "size"_a, "seed"_a);
    module.def("dirichlet_weights", &dirichlet_weights, "alpha"_a, "size"_a, "seed"_a,
               "first"_a = 0);
#ifdef BU_PROBES
    module.def("gamma_draws", &gamma_draws, "shapes"_a, "samples"_a, "seed"_a);
    module.def("select_largest", &select_largest, "draws"_a, "rank"_a);
#endif
}

}  // namespace bu
