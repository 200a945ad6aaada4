#pragma once

#include <memory>
#include <vector>

#include "engine/outcome.hpp"
#include "support/numbers.hpp"

namespace bu {

// The distinct outcomes that one pair has shown, in the order in which they were first seen.
// Near rewards are merged, so that continuous ones take bounded memory.
class Tally {
  public:
    Tally() = default;
    explicit Tally(std::vector<SeenOutcome> outcomes) : outcomes_(std::move(outcomes)) {}

    // The number of the outcome that the transition joins. A new one has no weight yet.
    int match(const Transition& transition, double reward_width);

    SeenOutcome& operator[](int number) { return outcomes_[as_size(number)]; }
    Span<SeenOutcome> outcomes() const { return {outcomes_.data(), outcomes_.size()}; }

  private:
    // A hash table of a large pair's outcomes by where they lead, in chains from newest to oldest.
    struct Index {
        std::vector<int> newest, older;
        int& chain(int destination);
    };

    void update_index();

    std::vector<SeenOutcome> outcomes_;
    std::unique_ptr<Index> index_;
};

// Where an outcome or a transition leads, as one number.
template <class Move>
int destination(const Move& move) {
    return 2 * move.next_state + move.terminated;
}

}  // namespace bu
