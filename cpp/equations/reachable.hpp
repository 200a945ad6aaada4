#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "equations/merge.hpp"

namespace bu {

// A view of a (states, actions, events) array. A stride of 0 broadcasts an axis.
template <class T>
struct EventView {
    const T* data;
    std::ptrdiff_t strides[3];  // in items

    const T* row(std::ptrdiff_t state, std::ptrdiff_t action) const {
        return data + state * strides[0] + action * strides[1];
    }
};

// What the equations gave for some states. An event of probability 0 is ignored, and a pair whose
// events all have probability 0 is unavailable.
struct EventBlock {
    std::ptrdiff_t states, events;
    const std::int64_t* state;
    EventView<double> probability;
    EventView<std::int64_t> next_state;
    EventView<double> reward;
    EventView<bool> terminated;
};

// An array that grows by `realloc`, which moves pages where `std::vector` would copy them.
template <class T>
class GrowingArray {
  public:
    void reserve(std::size_t size) {
        if (size <= capacity_) return;
        T* const grown = static_cast<T*>(std::realloc(data_.get(), 3 * size / 2 * sizeof(T)));
        if (grown == nullptr) throw std::bad_alloc();
        static_cast<void>(data_.release());
        data_.reset(grown);
        capacity_ = 3 * size / 2;
    }
    T* data() const { return data_.get(); }

  private:
    struct Free {
        void operator()(T* data) const { std::free(data); }
    };
    std::unique_ptr<T, Free> data_;
    std::size_t capacity_ = 0;
};

// A search of the states that can be reached from some starts, which collects their merged
// outcomes. States are known by non-negative codes, which may be sparse. The caller takes pending
// states, evaluates the equations on them and adds the result, until none is pending.
class Reachable {
  public:
    // Without `keep`, outcomes are only counted.
    Reachable(const std::vector<std::int64_t>& starts, int actions, bool mean_rewards, bool keep);

    // The latest found, so that a search of too many states soon shows that it is one.
    std::vector<std::int64_t> take_pending(std::size_t most);
    void add(const EventBlock& block);

    std::size_t states() const { return codes_.size(); }
    std::size_t actions() const { return actions_; }
    std::size_t outcomes() const { return outcomes_; }

    // Writes the model, with states numbered in order of code, and frees the outcomes.
    void finish(std::int64_t* codes, const OutcomeArrays& out);

  private:
    struct Slot {
        std::int64_t code = -1;
        std::int32_t number = 0;
    };

    Slot& slot_of(std::int64_t code);
    std::int32_t number_of(std::int64_t code);

    std::size_t actions_, outcomes_ = 0;
    bool mean_rewards_, keep_;
    int hash_bits_ = 10;
    std::vector<Slot> slots_;                    // open addressing, at most half full
    std::vector<std::int64_t> codes_, pending_;  // `codes_` by number, in order of discovery
    std::vector<std::size_t> first_pair_;        // by number: the state's place in `first_`
    std::vector<std::size_t> first_{0};
    GrowingArray<double> probability_, reward_;
    GrowingArray<std::int32_t> next_state_;
    GrowingArray<bool> terminated_;
};

}  // namespace bu
