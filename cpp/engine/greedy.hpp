#pragma once

#include "engine/planner.hpp"

namespace bu {

// A row of values may be read this far past its slot for termination.
constexpr int kValuePadding = 32;

// Of n tied actions, a state takes number (n * x) >> 15, for x = scramble(state + salt) & mask.
struct TieBreaker {
    std::uint32_t salt, mask;
};

// What an algorithm adds to the induction: Q for one tile of states, from the next values.
template <class Real>
class Backup {
  public:
    virtual ~Backup() = default;

    virtual void begin_plan(const PlanRequest& request) = 0;
    virtual void begin_step(const StepBounds& bounds, Real* next) = 0;
    virtual void back_up(int tile, Real* q) = 0;

    // Whether the step just begun would turn the last step's next values into the same Q.
    virtual bool is_as_before() const { return false; }

    // Writes the greatest Q and a best action of the states from `first` on, whose Q this is.
    virtual void choose(const Real* q, int first, int size, TieBreaker ties, Real* values,
                        std::int32_t* policy) const = 0;
};

// The planner whose V is the greatest Q of each state, and which owns the backup. Values in
// double precision are in the rewards' units. In single precision they are (V - U) / scale.
std::unique_ptr<Planner> greedy_planner(const Task& task, Backup<float>* backup);
std::unique_ptr<Planner> greedy_planner(const Task& task, Backup<double>* backup);

}  // namespace bu
