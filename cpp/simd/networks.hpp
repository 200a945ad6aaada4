#pragma once

// Sorting networks as lists of comparators, worked out at compile time. This file has no vectors,
// so it is the same for every instruction set.
namespace bu {

// Places in an array, from the one with the greatest value to the one with the least.
struct Ranking {
    int size = 0;
    int at[64] = {};

    constexpr Ranking(int first = 0, int count = 0) {
        while (size < count) add(first + size);
    }
    constexpr void add(int place) { at[size++] = place; }

    constexpr Ranking every_second(int first) const {
        Ranking chosen;
        for (int i = first; i < size; i += 2) chosen.add(at[i]);
        return chosen;
    }
};

// Each comparator puts the greater of two places' values in the first. After them all, the values
// are in the order of `result`.
struct Network {
    struct Comparator {
        int greater = 0, lesser = 0;
    };

    int size = 0;
    Comparator comparators[192] = {};
    Ranking result;

    static constexpr Network sorting(int count) {
        Network network;
        network.result = network.sort(Ranking(0, count));
        return network;
    }

    // Of two descending runs, one after the other.
    static constexpr Network merging(int first_size, int second_size) {
        Network network;
        network.result = network.merge(Ranking(0, first_size), Ranking(first_size, second_size));
        return network;
    }

  private:
    constexpr Ranking sort(const Ranking& places) {
        if (places.size == 1) return places;
        const Ranking even = sort(places.every_second(0)), odd = sort(places.every_second(1));
        return merge(even, odd);
    }

    // Batcher's odd-even merge.
    constexpr Ranking merge(const Ranking& a, const Ranking& b) {
        if (a.size == 0 || b.size == 0) return a.size == 0 ? b : a;
        Ranking merged;
        if (a.size == 1 && b.size == 1) {
            compare(a.at[0], b.at[0], merged);
            return merged;
        }
        const Ranking even = merge(a.every_second(0), b.every_second(0));
        const Ranking odd = merge(a.every_second(1), b.every_second(1));
        merged.add(even.at[0]);
        for (int i = 0; i < (a.size + b.size - 1) / 2; ++i) {
            compare(odd.at[i], even.at[i + 1], merged);
        }
        if (merged.size < a.size + b.size) {
            merged.add(even.size == odd.size ? odd.at[odd.size - 1] : even.at[even.size - 1]);
        }
        return merged;
    }

    constexpr void compare(int first, int second, Ranking& ranking) {
        comparators[size++] = {first, second};
        ranking.add(first);
        ranking.add(second);
    }
};

template <int N>
inline constexpr Network kSorting = Network::sorting(N);

template <int M, int N>
inline constexpr Network kMerging = Network::merging(M, N);

}  // namespace bu
