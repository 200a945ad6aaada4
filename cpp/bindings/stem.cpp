#include "kernels/stem.hpp"

#include "bindings/common.hpp"
#include "kernels/dispatch.hpp"
#include "support/buffer.hpp"

namespace bu {
namespace {

// NumPy's own arrays do not start on a cache line, so each vector would straddle two.
Array<float> aligned_floats(const std::vector<std::size_t>& shape) {
    std::size_t size = 1;
    for (const std::size_t side : shape) size *= side;
    auto buffer = std::make_unique<Buffer<float>>(size);
    const py::capsule owner(buffer.get(),
                            [](void* held) { delete static_cast<Buffer<float>*>(held); });
    return Array<float>(shape, buffer.release()->data(), owner);
}

Stem stem_of(const Array<float>& images, const Array<float>& weights) {
    if (images.ndim() != 4 || weights.ndim() != 2) {
        throw std::logic_error("images must have four axes, and weights two");
    }
    const auto side = [&](int axis) { return static_cast<std::size_t>(images.shape(axis)); };
    const auto outputs = static_cast<std::size_t>(weights.shape(1));
    const Stem stem{side(0), side(1), side(2), side(3), outputs, images.data(), weights.data()};
    if (std::min(stem.rows, stem.columns) < Stem::kSide || outputs % Stem::kFilters != 0) {
        throw std::logic_error("images must be at least 3x3, and the outputs a multiple of 16");
    }
    require_size("weights", weights, stem.features() * outputs);
    return stem;
}

py::tuple forward_through_stem(const Array<float>& images, const Array<float>& filters,
                               const Array<float>& filter_biases, const Array<float>& weights,
                               const Array<float>& biases) {
    const Stem stem = stem_of(images, weights);
    require_size("filters", filters, Stem::kFilters * stem.taps());
    require_size("filter_biases", filter_biases, Stem::kFilters);
    require_size("biases", biases, stem.outputs);
    Array<float> features = aligned_floats({stem.batch, stem.features()});
    Array<float> outputs = aligned_floats({stem.batch, stem.outputs});
    kernels().stem_forward(stem, {filters.data(), filter_biases.data(), biases.data(),
                                  features.mutable_data(), outputs.mutable_data()});
    return py::make_tuple(features, outputs);
}

py::tuple backward_through_stem(const Array<float>& images, const Array<float>& weights,
                                const Array<float>& features, const Array<float>& gradient) {
    const Stem stem = stem_of(images, weights);
    require_size("features", features, stem.batch * stem.features());
    require_size("gradient", gradient, stem.batch * stem.outputs);
    Array<float> found[] = {
        aligned_floats({Stem::kFilters, stem.channels, Stem::kSide, Stem::kSide}),
        aligned_floats({Stem::kFilters}),
        aligned_floats({stem.features(), stem.outputs}),
        aligned_floats({stem.outputs}),
    };
    kernels().stem_backward(
        stem, {features.data(), gradient.data(), found[0].mutable_data(), found[1].mutable_data(),
               found[2].mutable_data(), found[3].mutable_data()});
    return py::make_tuple(found[0], found[1], found[2], found[3]);
}

}  // namespace

void bind_stem(py::module_& module) {
    module.def("stem_forward", &forward_through_stem, py::arg("images"), py::arg("filters"),
               py::arg("filter_biases"), py::arg("weights"), py::arg("biases"));
    module.def("stem_backward", &backward_through_stem, py::arg("images"), py::arg("weights"),
               py::arg("features"), py::arg("gradient"));
}

}  // namespace bu
