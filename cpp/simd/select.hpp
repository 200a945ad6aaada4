#pragma once

#include "simd/networks.hpp"
#include "simd/shorts.hpp"
#include "support/buffer.hpp"
#include "support/sorting.hpp"

// Order statistics in each lane, by sorting networks that the compiler unrolls into registers.
namespace bu::BU_ISA {

constexpr int kGroup = 8;  // vectors come in groups of this many

// The vectors, in whole groups, that hold `count` values in each lane.
constexpr int vectors_for(int count) { return (count + 2 * kGroup - 1) / (2 * kGroup) * kGroup; }

template <int N>
struct Run {
    Shorts at[N];
};

template <const Network& kNetwork, int kNumber>
BU_INLINE void compare(Shorts* values) {
    constexpr int kGreater = kNetwork.comparators[kNumber].greater;
    constexpr int kLesser = kNetwork.comparators[kNumber].lesser;
    order(values[kGreater], values[kLesser], values[kGreater], values[kLesser]);
}

// Comparisons whose results are never used vanish in compilation, which turns a sorting network
// into a selection network. Past the last value come the lowest.
template <const Network& kNetwork, int... kNumber, int... kRank>
BU_INLINE Run<sizeof...(kRank)> apply(Shorts* values, std::integer_sequence<int, kNumber...>,
                                      std::integer_sequence<int, kRank...>) {
    (compare<kNetwork, kNumber>(values), ...);
    return {{(kRank < kNetwork.result.size
                  ? values[std::integral_constant<int, kNetwork.result.at[kRank]>::value]
                  : lowest_shorts())...}};
}

// The K greatest, in descending order.
template <int K, const Network& kNetwork>
BU_INLINE Run<K> greatest_by(Shorts* values) {
    return apply<kNetwork>(values, std::make_integer_sequence<int, kNetwork.size>(),
                           std::make_integer_sequence<int, K>());
}

template <int K>
BU_INLINE Run<K> sorted(Run<kGroup> run) {
    return greatest_by<K, kSorting<kGroup>>(run.at);
}

// The K greatest of two descending runs.
template <int K, int N>
BU_INLINE Run<K> merge(const Run<K>& a, const Run<N>& b) {
    Shorts both[K + N];
#pragma GCC unroll 32
    for (int i = 0; i < K; ++i) both[i] = a.at[i];
#pragma GCC unroll 32
    for (int i = 0; i < N; ++i) both[K + i] = b.at[i];
    return greatest_by<K, kMerging<K, N>>(both);
}

// Finds the rank-th largest of `count` values, with a rank from 1 for each lane.
// `values(first)` returns the group that begins at vector `first`, and may overrun `count`.
class Selection {
  public:
    BU_INLINE Selection(int count, Ints ranks, int deepest)
        : ranks_(ranks), count_(count), deepest_(deepest) {}

    template <class Values>
    BU_INLINE Ints operator()(const Values& values) const {
        if (deepest_ <= 4) return by_network<4>(values);
        if (deepest_ <= 10) return by_network<10>(values);
        if (deepest_ <= 32) return by_network<32>(values);
        return by_partition(values);
    }

  private:
    template <class Values>
    BU_INLINE Run<kGroup> group(const Values& values, int first) const {
        Run<kGroup> run = values(first);
        const int left = count_ - 2 * first;
        if (left < 2 * kGroup) {
#pragma GCC unroll 8
            for (int i = 0; i < kGroup; ++i) {
                if (2 * i >= left) run.at[i] = lowest_shorts();
                if (2 * i + 1 == left) run.at[i] = pair_of((Bits)run.at[i], (Bits)lowest_shorts());
            }
        }
        return run;
    }

    // Each half of a lane keeps its own K greatest, until the last merge.
    template <int K, class Values>
    BU_OUTLINE Ints by_network(const Values& values) const {
        Run<K> top = sorted<K>(group(values, 0)), other{};
        for (int first = kGroup; 2 * first < count_; first += kGroup) {
            top = merge(top, sorted<kGroup>(group(values, first)));
        }
#pragma GCC unroll 64
        for (int i = 0; i < K; ++i) other.at[i] = swap_halves(top.at[i]);
        top = merge(top, other);
        Ints chosen = (Ints)top.at[0];
#pragma GCC unroll 64
        for (int i = 1; i < K; ++i) chosen = ranks_ > i ? (Ints)top.at[i] : chosen;
        return high_halves((Shorts)chosen);
    }

    template <class Values>
    BU_OUTLINE Ints by_partition(const Values& values) const {
        Buffer<std::int16_t> columns(as_size(count_) * kLanes);
        for (int first = 0; first < count_; first += 2 * kGroup) {
            const Run<kGroup> run = values(first / 2);
            for (int i = 0; i < std::min(2 * kGroup, count_ - first); ++i) {
                for (int lane = 0; lane < kLanes; ++lane) {
                    columns[as_size(lane * count_ + first + i)] = run.at[i / 2][2 * lane + i % 2];
                }
            }
        }
        Ints chosen{};
        for (int lane = 0; lane < kLanes; ++lane) {
            chosen[lane] = nth_greatest(columns.data() + lane * count_, count_, ranks_[lane]);
        }
        return chosen;
    }

    Ints ranks_;
    int count_, deepest_;
};

}  // namespace bu::BU_ISA
