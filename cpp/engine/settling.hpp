#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace bu {

// Whether a backward induction has come close enough to its limit for the earlier steps to repeat
// the last one. Changes are measured against how far the values have moved since the first sweep,
// so neither the rewards' units nor a loose range matter.
//
// The tolerance is that of the data, 1 / sqrt(visits a state), and 5% at most. At the present pace
// all the steps left must move the values by less than that in total, and no one state may move by
// a quarter of it in a step.
template <class Real>
class Settling {
  public:
    void begin(const Real* first_values, int states, double visits_a_state) {
        first_.assign(first_values, first_values + states);
        tolerance_ = static_cast<Real>(1 / std::sqrt(std::max(visits_a_state, kFewestVisits)));
    }

    bool is_settled(const Real* values, const Real* last, int steps_left) const {
        double changed = 0, moved = 0;
        for (std::size_t state = 0; state < first_.size(); ++state) {
            const Real change = std::abs(values[state] - last[state]);
            const Real move = std::abs(values[state] - first_[state]);
            if (4 * change > tolerance_ * move) return false;
            changed += change, moved += move;
        }
        return steps_left * changed <= tolerance_ * moved;
    }

  private:
    static constexpr double kFewestVisits = 400;

    std::vector<Real> first_;
    Real tolerance_ = 0;
};

}  // namespace bu
