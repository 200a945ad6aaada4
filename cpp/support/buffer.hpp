#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "support/numbers.hpp"

namespace bu {

// Asks Linux to back a large range with 2 MB pages: fewer faults, and fewer misses of the TLB.
void prefer_large_pages(void* data, std::size_t bytes);

// Scratch memory on cache-line boundaries. Its contents are undefined after it grows.
template <class T>
class Buffer {
  public:
    Buffer() = default;
    explicit Buffer(std::size_t size) { reserve(size); }

    void reserve(std::size_t size) {
        if (size <= capacity_) return;
        const std::size_t grown = capacity_ == 0 ? size : size + size / 4;
        data_.reset();
        capacity_ = 0;
        data_.reset(static_cast<T*>(::operator new(grown * sizeof(T), kLine)));
        capacity_ = grown;
        prefer_large_pages(data_.get(), grown * sizeof(T));
    }
    T* data() const { return data_.get(); }
    T& operator[](std::size_t place) const { return data()[place]; }

  private:
    static constexpr std::align_val_t kLine{64};
    struct Release {
        void operator()(T* data) const { ::operator delete(data, kLine); }
    };
    std::unique_ptr<T, Release> data_;
    std::size_t capacity_ = 0;
};

}  // namespace bu
