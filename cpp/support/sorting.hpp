#pragma once

#include <cstdint>
#include <vector>

namespace bu {

// The places of `keys` in ascending order, with equal keys in their own order: a radix sort.
std::vector<std::size_t> stable_order(const std::vector<std::uint64_t>& keys);

// The rank counts from 1. The values are left in no order.
std::int16_t nth_greatest(std::int16_t* values, int size, int rank);

}  // namespace bu
