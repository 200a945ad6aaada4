#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "engine/pseudo_counts.hpp"
#include "support/team.hpp"

// Data from outside, checked against the task. Whatever is impossible throws InputError.
namespace bu {

// Numbers at any stride. A stride of 0 repeats one.
struct Column {
    const char* data;
    std::ptrdiff_t stride;
    bool narrow = false;  // whether whole numbers have 32 bits rather than 64

    template <class T>
    T at(std::size_t row) const {
        T value;
        std::memcpy(&value, data + static_cast<std::ptrdiff_t>(row) * stride, sizeof value);
        return value;
    }
    std::int64_t whole(std::size_t row) const {
        return narrow ? at<std::int32_t>(row) : at<std::int64_t>(row);
    }
};

struct Rows {
    std::size_t size;
    Column step, state, action, reward, next_state, terminated;
};

void check_place(const Task& task, std::int64_t step, std::int64_t state);

Transition checked_transition(const Task& task, std::int64_t step, std::int64_t state,
                              std::int64_t action, double reward, std::int64_t next_state,
                              bool terminated);

std::vector<Transition> checked_transitions(const Task& task, const Rows& rows);

// Unless they are `by_step`, the rows' steps must all be 0, and they count at every step.
PseudoCounts checked_pseudo_counts(const Task& task, const Rows& rows, Column weight, bool by_step,
                                   Team& team);

// The available actions that `allowed`, (A,), rules out. It must leave one.
std::vector<int> checked_forbidden(const Task& task, int state, const bool* allowed);

}  // namespace bu
