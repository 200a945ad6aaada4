#pragma once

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

// The place of the first item whose `index` is not below this one. A binary search without
// branches, which would be mispredicted half of the time.
template <class Items>
std::size_t place_of(const Items& items, int index) {
    if (items.empty()) return 0;
    std::size_t first = 0;
    for (std::size_t size = items.size(); size > 1; size -= size / 2) {
        first += size / 2 * (items[first + size / 2 - 1].index < index);
    }
    return first + (items[first].index < index);
}

}  // namespace bu
