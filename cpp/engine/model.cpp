#include "engine/model.hpp"

#include <algorithm>
#include <limits>

namespace bu {

Model::Model(int states, int actions, int horizon, bool stage_dependent, const Outcomes& outcomes,
             const double* initial_distribution)
    : states(states),
      actions(actions),
      horizon(horizon),
      stage_dependent(stage_dependent),
      outcomes(outcomes) {
    const std::size_t cells = cell(horizon - 1, states - 1, actions - 1) + 1;
    std::size_t lines = cells;
    for (std::size_t cell = 0; cell < cells; ++cell) {
        lines +=
            static_cast<std::size_t>((outcomes.first[cell + 1] - outcomes.first[cell] - 1) / 4);
    }
    lines_.reserve(lines);
    std::uninitialized_fill_n(lines_.data(), lines,
                              Line{{}, {states, states, states, states}, 0, 0});

    std::size_t unused = cells;
    for (std::size_t cell = 0; cell < cells; ++cell) {
        const std::int64_t first = outcomes.first[cell], end = outcomes.first[cell + 1];
        Line* line = &lines_[cell];
        double reward = 0;
        for (std::int64_t outcome = first; outcome < end; ++outcome) {
            const std::int64_t slot = (outcome - first) % 4;
            if (slot == 0 && outcome != first) line = &lines_[line->more = unused++];
            line->probability[slot] = outcomes.probability[outcome];
            if (!outcomes.terminated[outcome]) line->successor[slot] = outcomes.next_state[outcome];
            reward += outcomes.probability[outcome] * outcomes.reward[outcome];
        }
        lines_[cell].reward = first == end ? -std::numeric_limits<double>::infinity() : reward;
    }

    double total = 0;
    for (int state = 0; state < states; ++state) {
        if (initial_distribution[state] <= 0) continue;
        starts_.push_back(state);
        cumulative_start_.push_back(total += initial_distribution[state]);
    }
}

int Model::draw_start(double uniform) const {
    const auto first = cumulative_start_.begin();
    return starts_.begin()[std::upper_bound(first, cumulative_start_.end() - 1, uniform) - first];
}

std::int64_t Model::draw_outcome(std::size_t cell, double uniform) const {
    std::int64_t outcome = outcomes.first[cell];
    const std::int64_t last = outcomes.first[cell + 1] - 1;
    while (outcome < last && (uniform -= outcomes.probability[outcome]) >= 0) ++outcome;
    return outcome;
}

}  // namespace bu
