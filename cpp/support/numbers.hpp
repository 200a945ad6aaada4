#pragma once

#include <cstddef>
#include <limits>

namespace bu {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Sizes are `int` throughout the engine; their products and subscripts are not.
constexpr std::size_t as_size(int size) { return static_cast<std::size_t>(size); }

}  // namespace bu
