#include "kernels/dispatch.hpp"

#include <cstdlib>
#include <string>

#include "support/error.hpp"

#ifdef BU_X86
#include <cpuid.h>
#endif

namespace bu {

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

std::vector<const Kernels*> supported_kernels() {
    std::vector<const Kernels*> found{&baseline::kKernels};
#ifdef BU_X86
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE)) return found;
    unsigned saved = 0;  // the registers that the operating system preserves
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return found;
    const unsigned avx512_bits = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW;
    if ((saved & 0x06) == 0x06 && (b & bit_AVX2)) found.push_back(&avx2::kKernels);
    if ((saved & 0xe6) == 0xe6 && (b & avx512_bits) == avx512_bits)
        found.push_back(&avx512::kKernels);
#endif
    return found;
}

namespace {

const Kernels* choose_kernels() {
    const std::vector<const Kernels*> supported = supported_kernels();
    const char* const asked = std::getenv("BAYES_UCBVI_ISA");
    if (asked == nullptr || *asked == '\0') return supported.back();
    std::string names;
    for (const Kernels* candidate : supported) {
        if (std::string(asked) == candidate->name) return candidate;
        names += (names.empty() ? "" : ", ") + std::string(candidate->name);
    }
    throw InputError("BAYES_UCBVI_ISA is '" + std::string(asked) +
                     "', but this machine runs only " + names);
}

}  // namespace

const Kernels& kernels() {
    static const Kernels* const chosen = choose_kernels();
    return *chosen;
}

}  // namespace bu
