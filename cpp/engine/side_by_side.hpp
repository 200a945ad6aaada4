#pragma once

#include <vector>

#include "engine/evaluate.hpp"

namespace bu {

// The values of several policies in one induction. Where some of them take equal rows, the row is
// read once and applied to them all. Each sum is formed as `evaluate` forms it, to the last bit.
class SideBySide {
  public:
    static constexpr int kPolicies = 8;

    // Rows must be long to repay the sorting, and reach too many states for `StartEvaluator`.
    static bool suits(double outcomes_a_pair, int states) {
        return outcomes_a_pair >= 16 && 32 * outcomes_a_pair >= states;
    }

    explicit SideBySide(const Model& model);

    // `policies` holds `count` of them, each (H, S).
    void evaluate(const std::int32_t* policies, int count);
    double value(int policy, int start) const { return values(0)[start][policy]; }

    // One state's value under each policy.
    struct alignas(64) Values {
        using Pair = double __attribute__((vector_size(16)));
        Pair pairs[kPolicies / 2];

        double operator[](int policy) const { return pairs[policy / 2][policy % 2]; }
        void set(int policy, double value) { pairs[policy / 2][policy % 2] = value; }
    };

    // For `backward_induction`.
    Values* values(int step) const {
        return values_.data() + as_size(step % 2) * as_size(model_.states + 1);
    }
    int begin(int, Values*) const { return 1; }
    void operator()(int step, int, int, const Values* next, Values* values) const;

  private:
    const Model& model_;
    Buffer<Values> values_;
    const std::int32_t* policies_ = nullptr;
    int count_ = 0;
};

}  // namespace bu
