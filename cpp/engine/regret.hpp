#pragma once

#include <cstdint>
#include <vector>

#include "engine/evaluate.hpp"
#include "engine/side_by_side.hpp"
#include "engine/tiling.hpp"

namespace bu {

// Writes the exact regret of one episode after another.
//
// Threads that share one evaluation pass its values between their caches at every step. On a model
// of middling size that costs as much as the work, so there the policies wait in a queue, and each
// thread evaluates whole ones. They also wait where rows are long, to be evaluated side by side.
class RegretWriter {
  public:
    // `optimal` holds V* at step 0, and `regret` is where the first episode's goes.
    RegretWriter(const Model& model, const double* optimal, double* regret, Team& team);

    void add(PolicyView policy, int start);

    // Writes all that waits. It is short, and cannot be interrupted.
    void flush();

  private:
    std::int32_t* queued(int place) const;
    void write(int first, int count, std::size_t thread);

    const Model& model_;
    const double* optimal_;
    double* regret_;
    Team& team_;
    const Tiling tiling_;
    int together_;  // policies in one evaluation
    int capacity_;  // of the queue, or 0 for none
    Buffer<std::int32_t> policies_;
    std::vector<int> starts_;
    std::vector<StartEvaluator> evaluators_;
    std::vector<SideBySide> side_by_side_;
};

}  // namespace bu
