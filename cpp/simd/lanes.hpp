#pragma once

// One hardware vector. Lanes code never lets one lane affect another, and uses only operations
// that IEEE 754 rounds exactly, so every width gives the same bits.
namespace bu::BU_ISA {

#define BU_INLINE inline __attribute__((always_inline))
#define BU_OUTLINE inline __attribute__((noinline))  // one copy serves every caller

constexpr int kLanes = BU_LANES;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits

typedef float Floats __attribute__((vector_size(4 * kLanes), may_alias));
typedef std::int32_t Ints __attribute__((vector_size(4 * kLanes), may_alias));  // also masks
typedef std::uint32_t Bits __attribute__((vector_size(4 * kLanes), may_alias));

BU_INLINE Floats splat(float value) { return value - Floats{}; }
BU_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }
BU_INLINE Ints truncate(Floats value) { return __builtin_convertvector(value, Ints); }
BU_INLINE Floats abs(Floats x) { return (Floats)((Bits)x & 0x7fffffffu); }
BU_INLINE Floats with_sign_of(Floats sign, Floats x) {
    return (Floats)((Bits)x ^ ((Bits)sign & 0x80000000u));
}

// Addresses are aligned to the vector's size.
BU_INLINE Floats load(const float* from) { return *reinterpret_cast<const Floats*>(from); }
BU_INLINE Ints load(const std::int32_t* from) { return *reinterpret_cast<const Ints*>(from); }
BU_INLINE void store(float* to, Floats value) { *reinterpret_cast<Floats*>(to) = value; }
BU_INLINE void store(std::int32_t* to, Ints value) { *reinterpret_cast<Ints*>(to) = value; }

BU_INLINE Ints lane_numbers() {
    Ints numbers{};
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
    return numbers;
}

#if BU_LANES == 16
// The masked forms name every operand, where GCC's plain ones draw a false warning.
BU_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }
BU_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
BU_INLINE Floats sqrt(Floats x) { return _mm512_maskz_sqrt_ps(0xffff, x); }
BU_INLINE unsigned lanes_below(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
#elif BU_LANES == 8
BU_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
BU_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
BU_INLINE Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
BU_INLINE unsigned lanes_below(Floats a, Floats b) {
    return static_cast<unsigned>(_mm256_movemask_ps((__m256)(a < b)));
}
#elif defined(BU_X86)
BU_INLINE Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
BU_INLINE Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
BU_INLINE Floats sqrt(Floats x) { return _mm_sqrt_ps(x); }
BU_INLINE unsigned lanes_below(Floats a, Floats b) {
    return static_cast<unsigned>(_mm_movemask_ps((__m128)(a < b)));
}
#else
BU_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }
BU_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
BU_INLINE Floats sqrt(Floats x) {
    return Floats{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
}
// A bit for each lane where a < b.
BU_INLINE unsigned lanes_below(Floats a, Floats b) {
    const Bits bits = (Bits)(a < b) & Bits{1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
}
#endif

BU_INLINE bool any(Ints mask) { return lanes_below(to_floats(mask), Floats{}) != 0; }

// The greatest of `size` aligned floats, which may be read up to a whole vector. Any `mask` is
// added to them first.
inline float greatest(const float* values, int size, const float* mask = nullptr) {
    const auto at = [&](int i) {
        return mask == nullptr ? load(values + i) : load(values + i) + load(mask + i);
    };
    Floats best = splat(-kInfinity);
    int first = 0;
    for (; first + kLanes < size; first += kLanes) best = max(best, at(first));
    best = lane_numbers() < size - first ? max(best, at(first)) : best;
    float result = best[0];
#pragma GCC unroll 16
    for (int lane = 1; lane < kLanes; ++lane) result = std::max(result, best[lane]);
    return result;
}

// A NaN becomes `low`, so a clamped index is always safe to use.
BU_INLINE Floats clamp(Floats x, float low, float high) {
    return min(max(x, splat(low)), splat(high));
}

// Differences between values shrink geometrically over the steps, and x86 takes a hundred times
// longer on subnormal numbers. While this lives, the thread treats them as 0.
class FlushSubnormals {
#ifdef BU_X86
  public:
    FlushSubnormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040); }
    ~FlushSubnormals() { _mm_setcsr(saved_); }

  private:
    unsigned saved_;
#endif
};

}  // namespace bu::BU_ISA
