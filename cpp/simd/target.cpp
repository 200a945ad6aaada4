// Compiled once for each instruction set, into the namespace BU_ISA.
//
// The instruction set is switched on by a pragma, not by a compiler flag, and only after all the
// shared headers. Otherwise the linker might give baseline code an AVX copy of a function such as
// std::vector::resize. So every shared header that lanes code uses must be included here first.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#ifdef BU_X86
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#include "dirichlet/dirichlet_sum.hpp"
#include "engine/planner.hpp"
#include "quantile/fitted_table.hpp"
#include "quantile/schedule.hpp"
#include "simd/dispatch.hpp"

#if BU_LANES == 16 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,avx512f,avx512dq,avx512bw"))), \
                             apply_to = function)
#elif BU_LANES == 16
#pragma GCC target("avx2,avx512f,avx512dq,avx512bw")
#elif BU_LANES == 8 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#elif BU_LANES == 8
#pragma GCC target("avx2")
#endif

#include "backups/registry.hpp"
#include "simd/dirichlet_draws.hpp"
#include "simd/probes.hpp"

#if BU_LANES > 4 && defined(__clang__)
#pragma clang attribute pop
#endif

namespace bu::BU_ISA {

extern const Kernels kKernels;
const Kernels kKernels{BU_ISA_NAME,     make_planner, dirichlet_weights,
                       dirichlet_means, gamma_draws,  select_largest};

}  // namespace bu::BU_ISA
