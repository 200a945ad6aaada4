#pragma once

#include <algorithm>
#include <cstddef>

namespace bu {

// A read-only view of neighbouring items.
template <class T>
class Span {
  public:
    Span() = default;
    Span(const T* first, std::size_t size) : first_(first), size_(size) {}

    const T* begin() const { return first_; }
    const T* end() const { return first_ + size_; }
    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    const T& operator[](std::size_t place) const { return first_[place]; }

  private:
    const T* first_ = nullptr;
    std::size_t size_ = 0;
};

// The place of the first item whose `index` is not below this one. The indices rise and are
// distinct, so the fewer their gaps, the fewer places are possible. Those get a binary search
// without branches, which would be mispredicted half of the time.
template <class Items>
std::size_t place_of(const Items& items, int index) {
    if (items.empty() || index <= items.front().index) return 0;
    if (index > items.back().index) return items.size();
    const auto below = static_cast<std::size_t>(index - items.front().index);
    const auto above = static_cast<std::size_t>(items.back().index - index);
    const std::size_t last = items.size() - 1;
    const auto* first = items.data() + (last - std::min(above, last));
    auto size = static_cast<std::size_t>(items.data() + std::min(below, last) - first) + 1;
    for (; size > 1; size -= size / 2) first += size / 2 * (first[size / 2 - 1].index < index);
    return static_cast<std::size_t>(first - items.data());
}

}  // namespace bu
