#pragma once

#include <cstdint>
#include <vector>

#include "support/buffer.hpp"

namespace bu {

// A model's outcomes in compressed rows, one row for each pair (layer * S + state) * A + action.
// An unavailable action has an empty row. The arrays belong to the caller.
struct Outcomes {
    const std::int64_t* first;
    const double* probability;
    const std::int32_t* next_state;
    const double* reward;
    const bool* terminated;
};

// A known decision process. Value arrays have one entry more than it has states: a 0, which is
// where a terminating outcome leads.
class Model {
  public:
    Model(int states, int actions, int horizon, bool stage_dependent, const Outcomes& outcomes,
          const double* initial_distribution);

    const int states, actions, horizon;
    const bool stage_dependent;
    const Outcomes outcomes;

    std::size_t pair(int step, int state, int action) const {
        return (as_size(stage_dependent ? step : 0) * as_size(states) + as_size(state)) *
                   as_size(actions) +
               as_size(action);
    }

    // Four outcomes in one cache line, padded with probability 0, so most pairs cost one load
    // from memory and no unpredictable branch.
    struct alignas(64) Line {
        double probability[4];
        std::int32_t successor[4];
        double reward;
        std::uint32_t more;  // the pair's next line in `tails_`, or 0
        std::uint32_t past_original;

        template <class Next>
        __attribute__((always_inline)) auto mean(Next next) const {
            return (probability[0] * next[successor[0]] + probability[1] * next[successor[1]]) +
                   (probability[2] * next[successor[2]] + probability[3] * next[successor[3]]);
        }
    };

    const Line& line(std::size_t pair) const { return lines_[pair]; }

    // Expected reward plus next value, or -infinity for an unavailable action. `next[state]` is a
    // number, or several of them.
    template <class Next>
    auto q_value(std::size_t pair, Next next) const {
        return q_value(lines_[pair], next);
    }
    template <class Next>
    auto q_value(const Line& first, Next next) const {
        const Line* line = &first;
        auto sum = line->reward + line->mean(next);
        for (std::size_t more = line->more; more != 0; more = line->more) {
            line = &tails_[more];
            sum = sum + line->mean(next);
        }
        return sum;
    }

    // The pair of the lowest action that was found to have just the same Q, whatever the next
    // values. Only pairs of many outcomes are compared.
    std::size_t original(std::size_t pair) const { return pair - lines_[pair].past_original; }
    bool has_repeats() const { return has_repeats_; }
    double mean_reward(std::size_t pair) const { return lines_[pair].reward; }
    void prefetch(std::size_t pair) const { __builtin_prefetch(&lines_[pair]); }

    // The inverse distribution functions, for `uniform` in [0, 1).
    int draw_start(double uniform) const;
    std::int64_t draw_outcome(std::size_t pair, double uniform) const;

  private:
    void lay_out(std::size_t pairs);
    Line line_from(std::int64_t outcome, std::int64_t end) const;
    bool same_successors(std::size_t pair, std::size_t other) const;

    // Each pair's first line, and all the later ones. Pairs with equal rows share those.
    Buffer<Line> lines_, tails_;
    bool has_repeats_ = false;
    std::vector<int> starts_;
    std::vector<double> cumulative_start_;
};

}  // namespace bu
