#pragma once

#include <cstdint>

namespace bu {

// Replaces each number by its exponential, to 1e-12 of that, after clipping it to [-60, 0].
// It is the inner loop of a Gaussian kernel, and NumPy's is a scalar call without AVX-512.
void to_closeness(double* exponents, std::int64_t count);

}  // namespace bu
