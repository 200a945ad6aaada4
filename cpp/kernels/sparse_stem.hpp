#pragma once

#include "kernels/stem.hpp"
#include "simd/lanes.hpp"
#include "support/buffer.hpp"

// A stem's two passes, visiting only the pixels and features that are not 0. In a game of a few
// sprites, that is about a tenth of the one and a fifth of the other.
namespace bu::BU_ISA {
namespace sparse {

constexpr std::size_t kSide = Stem::kSide, kFilters = Stem::kFilters, kWidth = kLanes;
constexpr std::size_t kGroup = kFilters / kWidth;  // the vectors that hold 16 floats
constexpr std::size_t kRun = 8;                    // the vectors of a row that stay in registers
// The features taken at a time. Their weights stay in the nearest cache for the whole batch.
constexpr std::size_t kBlock = 64;

typedef float Loose __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
BU_INLINE Floats read(const float* from) { return *reinterpret_cast<const Loose*>(from); }
BU_INLINE void write(float* to, Floats value) { *reinterpret_cast<Loose*>(to) = value; }

BU_INLINE void copy(float* to, const float* from) { std::memcpy(to, from, 4 * kFilters); }

BU_INLINE void add_scaled(float* to, float scale, const float* from) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kFilters; i += kWidth) {
        write(to + i, read(to + i) + scale * read(from + i));
    }
}

// A bit for each of up to 64 values, a whole number of vectors, that is above 0.
BU_INLINE std::uint64_t positive(const float* values, std::size_t size) {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < size; i += kWidth) {
        bits |= std::uint64_t{lanes_below(Floats{}, read(values + i))} << i;
    }
    return bits;
}

BU_INLINE std::size_t lowest(std::uint64_t bits) {
    return static_cast<std::size_t>(__builtin_ctzll(bits));
}

// In one order, whatever the vectors' width.
BU_INLINE float total(const Floats (&sums)[kGroup]) {
    typedef float Four __attribute__((vector_size(16)));
    Four parts[4];
    std::memcpy(parts, sums, sizeof parts);
    const Four four = (parts[0] + parts[2]) + (parts[1] + parts[3]);
    return (four[0] + four[2]) + (four[1] + four[3]);
}

// The convolution's outputs, with a margin so that no pixel's 3x3 reach needs a test of bounds.
class Canvas {
  public:
    explicit Canvas(const Stem& stem)
        : stem_(stem), line_((stem.columns + kMargin) * kFilters), cells_(size()) {
        std::fill_n(cells_.data(), size(), 0.0f);
        places_.reserve(stem.pixels());
        for (std::size_t row = 0; row < stem.rows; ++row) {
            for (std::size_t column = 0; column < stem.columns; ++column) {
                for (std::size_t channel = 0; channel < stem.channels; ++channel) {
                    places_.push_back({cell(row, column), channel * kSide * kSide});
                }
            }
        }
    }

    // Calls visit(cell, first feature) for each of the outputs' positions.
    template <class Visit>
    BU_INLINE void each_position(const Visit& visit) const {
        std::size_t feature = 0;
        for (std::size_t row = kMargin; row < stem_.rows; ++row) {
            for (std::size_t column = kMargin; column < stem_.columns; ++column) {
                visit(cell(row, column), feature);
                feature += kFilters;
            }
        }
    }

    // Calls visit(cell, tap, value) for each cell that a lit pixel of this image reaches.
    template <class Visit>
    BU_INLINE void each_contact(std::size_t number, const Visit& visit) const {
        const std::size_t pixels = stem_.pixels();
        const float* const image = stem_.images + number * pixels;
        for (std::size_t first = 0; first < pixels; first += kBlock) {
            const std::size_t size = std::min(kBlock, pixels - first), whole = size - size % kWidth;
            std::uint64_t lit = positive(image + first, whole);
            for (std::size_t i = whole; i < size; ++i) {
                lit |= std::uint64_t{image[first + i] > 0} << i;
            }
            for (; lit; lit &= lit - 1) {
                const Place place = places_[first + lowest(lit)];
                const float value = image[first + lowest(lit)];
#pragma GCC unroll 9
                for (std::size_t tap = 0; tap < kSide * kSide; ++tap) {
                    const std::size_t down = kMargin - tap / kSide, right = kMargin - tap % kSide;
                    visit(place.corner + down * line_ + right * kFilters, place.tap + tap, value);
                }
            }
        }
    }

  private:
    static constexpr std::size_t kMargin = kSide - 1;
    struct Place {
        float* corner;
        std::size_t tap;
    };

    std::size_t size() const { return (stem_.rows + kMargin) * line_; }
    float* cell(std::size_t row, std::size_t column) const {
        return cells_.data() + row * line_ + column * kFilters;
    }

    const Stem stem_;
    const std::size_t line_;
    Buffer<float> cells_;
    std::vector<Place> places_;
};

inline void convolve(const Stem& stem, const StemForward& pass) {
    const std::size_t taps = stem.taps();
    const Buffer<float> by_tap(taps * kFilters);
    for (std::size_t filter = 0; filter < kFilters; ++filter) {
        for (std::size_t tap = 0; tap < taps; ++tap) {
            by_tap[tap * kFilters + filter] = pass.filters[filter * taps + tap];
        }
    }
    const Canvas canvas(stem);
    const float *const filters = by_tap.data(), *const biases = pass.filter_biases;
    for (std::size_t image = 0; image < stem.batch; ++image) {
        float* const features = pass.features + image * stem.features();
        canvas.each_position([=](float* cell, std::size_t) { copy(cell, biases); });
        canvas.each_contact(image, [=](float* cell, std::size_t tap, float value) {
            add_scaled(cell, value, filters + tap * kFilters);
        });
        canvas.each_position([=](float* cell, std::size_t at) { copy(features + at, cell); });
    }
}

inline void convolve_back(const Stem& stem, const StemBackward& pass, const float* gradients) {
    const std::size_t taps = stem.taps();
    const Buffer<float> by_tap((taps + 1) * kFilters);
    std::fill_n(by_tap.data(), (taps + 1) * kFilters, 0.0f);
    const Canvas canvas(stem);
    float *const filters = by_tap.data(), *const biases = filters + taps * kFilters;
    for (std::size_t image = 0; image < stem.batch; ++image) {
        const float* const features = gradients + image * stem.features();
        canvas.each_position([=](float* cell, std::size_t at) {
            copy(cell, features + at);
            add_scaled(biases, 1, cell);
        });
        canvas.each_contact(image, [=](const float* cell, std::size_t tap, float value) {
            add_scaled(filters + tap * kFilters, value, cell);
        });
    }
    for (std::size_t filter = 0; filter < kFilters; ++filter) {
        pass.filter_biases[filter] = biases[filter];
        for (std::size_t tap = 0; tap < taps; ++tap) {
            pass.filters[filter * taps + tap] = filters[tap * kFilters + filter];
        }
    }
}

// Adds one block of features' part to `Vectors` vectors of every image's outputs.
template <std::size_t Vectors>
void multiply(const Stem& stem, const StemForward& pass, std::size_t first, std::size_t column) {
    const std::size_t features = stem.features(), width = stem.outputs;
    const float* const weights = stem.weights + first * width + column;
    for (std::size_t image = 0; image < stem.batch; ++image) {
        const float* const x = pass.features + image * features + first;
        float* const y = pass.outputs + image * width + column;
        Floats sums[Vectors];
#pragma GCC unroll 8
        for (std::size_t i = 0; i < Vectors; ++i) sums[i] = read(y + i * kWidth);
        for (auto on = positive(x, std::min(kBlock, features - first)); on; on &= on - 1) {
            const float value = x[lowest(on)], *const row = weights + lowest(on) * width;
#pragma GCC unroll 8
            for (std::size_t i = 0; i < Vectors; ++i) sums[i] += value * read(row + i * kWidth);
        }
#pragma GCC unroll 8
        for (std::size_t i = 0; i < Vectors; ++i) write(y + i * kWidth, sums[i]);
    }
}

// One feature's gradient, and the gradient of its row of weights, in one image.
BU_INLINE float multiply_back(float value, const float* row, float* row_gradient,
                              const float* outputs, std::size_t width) {
    Floats sums[kGroup] = {};
    for (std::size_t column = 0; column < width; column += kFilters) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < kGroup; ++i) {
            const std::size_t at = column + i * kWidth;
            const Floats gradient = read(outputs + at);
            sums[i] += gradient * read(row + at);
            write(row_gradient + at, read(row_gradient + at) + value * gradient);
        }
    }
    return total(sums);
}

inline void forward(const Stem& stem, const StemForward& pass) {
    convolve(stem, pass);
    for (std::size_t image = 0; image < stem.batch; ++image) {
        std::copy_n(pass.biases, stem.outputs, pass.outputs + image * stem.outputs);
    }
    for (std::size_t first = 0; first < stem.features(); first += kBlock) {
        std::size_t column = 0;
        for (; column + kRun * kWidth <= stem.outputs; column += kRun * kWidth) {
            multiply<kRun>(stem, pass, first, column);
        }
        for (; column < stem.outputs; column += kFilters) {
            multiply<kGroup>(stem, pass, first, column);
        }
    }
}

inline void backward(const Stem& stem, const StemBackward& pass) {
    const std::size_t features = stem.features(), width = stem.outputs;
    const Buffer<float> gradients(stem.batch * features);
    for (std::size_t first = 0; first < features; first += kBlock) {
        const std::size_t size = std::min(kBlock, features - first);
        const float* const rows = stem.weights + first * width;
        float* const row_gradients = pass.weights + first * width;
        std::fill_n(row_gradients, size * width, 0.0f);
        for (std::size_t image = 0; image < stem.batch; ++image) {
            const float* const x = pass.features + image * features + first;
            const float* const outputs = pass.outputs + image * width;
            float* const gradient = gradients.data() + image * features + first;
            std::fill_n(gradient, size, 0.0f);
            for (auto on = positive(x, size); on; on &= on - 1) {
                const std::size_t i = lowest(on), row = i * width;
                gradient[i] = multiply_back(x[i], rows + row, row_gradients + row, outputs, width);
            }
        }
    }
    std::fill_n(pass.biases, width, 0.0f);
    for (std::size_t image = 0; image < stem.batch; ++image) {
        for (std::size_t column = 0; column < width; column += kFilters) {
            add_scaled(pass.biases + column, 1, pass.outputs + image * width + column);
        }
    }
    convolve_back(stem, pass, gradients.data());
}

}  // namespace sparse
}  // namespace bu::BU_ISA
