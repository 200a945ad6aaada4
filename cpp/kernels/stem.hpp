#pragma once

#include <cstddef>

namespace bu {

// The first two layers of a deep agent on small images: a 3x3 convolution with its ReLU, whose
// outputs are the features, and a dense layer. All arrays are row-major.
struct Stem {
    static constexpr std::size_t kSide = 3, kFilters = 16;

    std::size_t batch, rows, columns, channels;
    std::size_t outputs;   // a multiple of kFilters
    const float* images;   // (batch, rows, columns, channels)
    const float* weights;  // (features, outputs)

    std::size_t pixels() const { return rows * columns * channels; }
    std::size_t taps() const { return channels * kSide * kSide; }
    std::size_t features() const { return (rows - kSide + 1) * (columns - kSide + 1) * kFilters; }
};

struct StemForward {
    const float* filters;        // (kFilters, channels, kSide, kSide)
    const float* filter_biases;  // (kFilters,)
    const float* biases;         // (outputs,)
    float* features;             // (batch, features), before the ReLU
    float* outputs;              // (batch, outputs)
};

// From the forward pass's features and the outputs' gradient, the gradient of each parameter.
struct StemBackward {
    const float *features, *outputs;
    float *filters, *filter_biases, *weights, *biases;
};

}  // namespace bu
