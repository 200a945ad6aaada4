#pragma once

#include "simd/shorts.hpp"

// Order statistics in each lane, by sorting networks that the compiler unrolls into registers.
namespace bu::BU_ISA {

constexpr int kGroup = 8;  // vectors come in groups of this many

// The vectors, in whole groups, that hold `count` values in each lane.
constexpr int vectors_for(int count) { return (count + 2 * kGroup - 1) / (2 * kGroup) * kGroup; }

template <int N>
struct Run {
    Shorts at[N > 0 ? N : 1];
};

// Every second element, from `First` on.
template <int First, int N>
BU_INLINE Run<(N + 1 - First) / 2> alternate(const Run<N>& run) {
    Run<(N + 1 - First) / 2> result{};
#pragma GCC unroll 64
    for (int i = First; i < N; i += 2) result.at[i / 2] = run.at[i];
    return result;
}

// Batcher's odd-even merge of two descending runs. Comparisons whose results are never used
// vanish in compilation, which turns it into a selection network.
template <int M, int N>
BU_INLINE Run<M + N> merge(const Run<M>& a, const Run<N>& b) {
    if constexpr (M == 0) {
        return b;
    } else if constexpr (N == 0) {
        return a;
    } else if constexpr (M == 1 && N == 1) {
        Run<2> result;
        order(a.at[0], b.at[0], result.at[0], result.at[1]);
        return result;
    } else {
        constexpr int kEven = (M + 1) / 2 + (N + 1) / 2, kOdd = M / 2 + N / 2;
        const Run<kEven> even = merge(alternate<0>(a), alternate<0>(b));
        const Run<kOdd> odd = merge(alternate<1>(a), alternate<1>(b));
        Run<M + N> result{};
        result.at[0] = even.at[0];
        result.at[M + N - 1] = kEven == kOdd ? odd.at[kOdd - 1] : even.at[kEven - 1];
#pragma GCC unroll 64
        for (int i = 0; i < (M + N - 1) / 2; ++i) {
            order(odd.at[i], even.at[i + 1], result.at[2 * i + 1], result.at[2 * i + 2]);
        }
        return result;
    }
}

template <int N>
BU_INLINE Run<N> sorted(const Run<N>& run) {
    if constexpr (N == 1) {
        return run;
    } else {
        return merge(sorted(alternate<0>(run)), sorted(alternate<1>(run)));
    }
}

// The first K of a descending run, padded with the lowest value.
template <int K, int N>
BU_INLINE Run<K> head(const Run<N>& run) {
    Run<K> result{};
#pragma GCC unroll 64
    for (int i = 0; i < K; ++i) result.at[i] = i < N ? run.at[i < N ? i : 0] : lowest_shorts();
    return result;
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
    Ints by_network(const Values& values) const {
        Run<K> top = head<K>(sorted(group(values, 0))), other{};
        for (int first = kGroup; 2 * first < count_; first += kGroup) {
            top = head<K>(merge(top, sorted(group(values, first))));
        }
#pragma GCC unroll 64
        for (int i = 0; i < K; ++i) other.at[i] = swap_halves(top.at[i]);
        top = head<K>(merge(top, other));
        Ints chosen = (Ints)top.at[0];
#pragma GCC unroll 64
        for (int i = 1; i < K; ++i) chosen = ranks_ > i ? (Ints)top.at[i] : chosen;
        return high_halves((Shorts)chosen);
    }

    template <class Values>
    Ints by_partition(const Values& values) const {
        std::vector<std::int16_t> columns(wide(count_) * kLanes);
        for (int first = 0; first < count_; first += 2 * kGroup) {
            const Run<kGroup> run = values(first / 2);
            for (int i = 0; i < std::min(2 * kGroup, count_ - first); ++i) {
                for (int lane = 0; lane < kLanes; ++lane) {
                    columns[wide(lane * count_ + first + i)] = run.at[i / 2][2 * lane + i % 2];
                }
            }
        }
        Ints chosen{};
        for (int lane = 0; lane < kLanes; ++lane) {
            std::int16_t* const end = columns.data() + (lane + 1) * count_;
            std::nth_element(end - count_, end - ranks_[lane], end);
            chosen[lane] = end[-ranks_[lane]];
        }
        return chosen;
    }

    Ints ranks_;
    int count_, deepest_;
};

}  // namespace bu::BU_ISA
