#include "support/sorting.hpp"

#include <algorithm>
#include <numeric>

namespace bu {

std::vector<std::size_t> stable_order(const std::vector<std::uint64_t>& keys) {
    constexpr int kBits = 11;
    constexpr std::uint64_t kMask = (1 << kBits) - 1;
    std::vector<std::size_t> order(keys.size()), sorted(keys.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::uint64_t left = keys.empty() ? 0 : *std::max_element(keys.begin(), keys.end());
    for (int shift = 0; left != 0; shift += kBits, left >>= kBits) {
        std::vector<std::size_t> first(std::min(left, kMask) + 2, 0);
        for (const std::uint64_t key : keys) ++first[(key >> shift & kMask) + 1];
        std::partial_sum(first.begin(), first.end(), first.begin());
        for (const std::size_t place : order) sorted[first[keys[place] >> shift & kMask]++] = place;
        order.swap(sorted);
    }
    return order;
}

std::int16_t nth_greatest(std::int16_t* values, int size, int rank) {
    std::nth_element(values, values + size - rank, values + size);
    return values[size - rank];
}

}  // namespace bu
