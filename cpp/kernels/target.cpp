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
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#if BU_LANES > 4
#include <immintrin.h>
#elif defined(BU_X86)
#include <emmintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#include "backups/scalar.hpp"
#include "backups/scaled_backup.hpp"
#include "backups/visit_sums.hpp"
#include "kernels/dispatch.hpp"
#include "quantile/fitted_table.hpp"
#include "simd/networks.hpp"
#include "support/sorting.hpp"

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
#include "kernels/dirichlet_draws.hpp"
#include "kernels/sparse_stem.hpp"
#ifdef BU_PROBES
#include "kernels/probes.hpp"
#endif

#if BU_LANES > 4 && defined(__clang__)
#pragma clang attribute pop
#endif

namespace bu::BU_ISA {

extern const Kernels kKernels;
const Kernels kKernels{
    BU_ISA_NAME,     make_planner,    dirichlet_weights,
    dirichlet_means, sparse::forward, sparse::backward,
#ifdef BU_PROBES
    gamma_draws,     select_largest,
#endif
};

}  // namespace bu::BU_ISA
