#pragma once

#include <cstdint>

namespace bu {

// What a random stream is for. Streams of different purposes are independent.
enum class Purpose {
    plan,
    ties,
    weights,
    spares,
    rewards,
    sticks,
    noise,
    world,
    interval,
    borrowed
};

// Wellons' lowbias32 permutation.
inline std::uint32_t scramble(std::uint32_t x) {
    x = (x ^ (x >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

// Names a random stream by a path, such as seed / plan / number. No generator is ever carried
// from one piece of work to the next, so the order of work cannot change a result.
class Key {
  public:
    explicit Key(std::uint64_t seed) : bits_(mix(seed)) {}

    template <class Part>
    Key operator/(Part part) const {
        return Key(bits_ + 0x9e3779b97f4a7c15 * (static_cast<std::uint64_t>(part) + 1));
    }
    std::uint32_t low() const { return static_cast<std::uint32_t>(bits_); }
    std::uint32_t high() const { return static_cast<std::uint32_t>(bits_ >> 32); }
    double uniform() const { return static_cast<double>(bits_ >> 11) * 0x1p-53; }  // in [0, 1)

  private:
    // The finaliser of SplitMix64.
    static std::uint64_t mix(std::uint64_t x) {
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
        x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
        return x ^ (x >> 31);
    }
    std::uint64_t bits_;
};

}  // namespace bu
