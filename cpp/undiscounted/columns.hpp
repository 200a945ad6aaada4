#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <valarray>

// Arrays with an entry for each state or row, and the few operations that the solvers need.
namespace bu::undiscounted {

using Index = std::int64_t;

constexpr double kInfinite = std::numeric_limits<double>::infinity();

// Unlike `std::vector`, it takes signed indices and holds `bool` unpacked.
template <class T>
class Column {
  public:
    Column() = default;
    Column(Index size, T fill) : items_(fill, static_cast<std::size_t>(size)) {}

    Index size() const { return static_cast<Index>(items_.size()); }
    T& operator[](Index i) { return items_[static_cast<std::size_t>(i)]; }
    const T& operator[](Index i) const { return items_[static_cast<std::size_t>(i)]; }
    T* data() { return size() ? &items_[0] : nullptr; }
    const T* data() const { return size() ? &items_[0] : nullptr; }

  private:
    std::valarray<T> items_;
};

using Reals = Column<double>;
using Indices = Column<Index>;
using Flags = Column<bool>;

template <class Entry>
auto tabulate(Index size, Entry entry) {
    Column<decltype(entry(Index{}))> column(size, {});
    for (Index i = 0; i < size; ++i) column[i] = entry(i);
    return column;
}

inline Indices identity(Index size) {
    return tabulate(size, [](Index i) { return i; });
}

template <class T>
Column<T> take(const Column<T>& column, const Indices& places) {
    return tabulate(places.size(), [&](Index i) { return column[places[i]]; });
}

inline Reals operator+(const Reals& a, const Reals& b) {
    return tabulate(a.size(), [&](Index i) { return a[i] + b[i]; });
}

inline Reals operator-(const Reals& a, const Reals& b) {
    return tabulate(a.size(), [&](Index i) { return a[i] - b[i]; });
}

// A NaN wins, so that it spoils a proof and is not passed over.
inline double greater(double a, double b) { return a < b || std::isnan(b) ? b : a; }

template <class Entry>
double greatest(Index size, Entry entry) {
    double most = -kInfinite;
    for (Index i = 0; i < size; ++i) most = greater(most, entry(i));
    return most;
}

inline double greatest(const Reals& a) {
    return greatest(a.size(), [&](Index i) { return a[i]; });
}

inline double least(const Reals& a) {
    return -greatest(a.size(), [&](Index i) { return -a[i]; });
}

inline double largest_magnitude(const Reals& a) {
    return greatest(a.size(), [&](Index i) { return std::abs(a[i]); });
}

inline Index count(const Flags& flags) {
    Index set = 0;
    for (Index i = 0; i < flags.size(); ++i) set += flags[i];
    return set;
}

}  // namespace bu::undiscounted
