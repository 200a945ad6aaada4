#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/evidence.hpp"
#include "engine/recipe.hpp"

namespace bu {

// The steps that an agent has seen, and how they lie among its plans.
struct StepClock {
    std::int64_t steps = 0;
    std::int64_t planned_steps = 0;  // those of them that the last plan had
    std::int64_t last_interval = 0;  // the steps between the last two plans
    bool doubled = false;  // whether a pair has more than doubled since, where that counts

    void begin_plan() { *this = {steps, steps, steps - planned_steps, false}; }
};

// When an agent plans again. Under each rule the plans grow ever rarer. With an infinite horizon:
//
// Ours: once the pair about to be used, or the whole run, has grown by a sixteenth.
// UCRL2's: once the pair about to be used has doubled.
// PSRL's dynamic episodes: once any pair has doubled, or the plan has outlasted the one before.
class Replanning {
  public:
    Replanning(const Task& task, const Evidence& evidence, Recipe::Backup backup)
        : task_(task),
          evidence_(evidence),
          dynamic_(task.objective.infinite && backup == Recipe::Backup::psrl),
          doubling_(dynamic_ || backup == Recipe::Backup::ucrl) {}

    // Call it once the clock and the evidence have the transition.
    void note(const Transition& transition, StepClock& clock) const {
        if (!dynamic_ || clock.doubled) return;
        const Visits visits = visits_to(transition.state, transition.action, clock);
        clock.doubled = visits.since > visits.planned;
    }

    bool is_due(int state, int action, const StepClock& clock) const {
        if (evidence_.has_new_pseudo_counts()) return true;
        const std::int64_t elapsed = clock.steps - clock.planned_steps;
        if (elapsed == 0) return false;
        const double growth = doubling_ ? 1 : kGrowth;
        const bool by_time = !doubling_ || task_.forgets();
        if (by_time &&
            static_cast<double>(elapsed) >= growth * task_.remembered(clock.planned_steps))
            return true;
        if (dynamic_) return clock.doubled || elapsed > clock.last_interval;
        const Visits visits = visits_to(state, action, clock);
        return visits.since >= std::max(growth * visits.planned, 0.5);
    }

    // With a horizon: whether any pair, or the whole run, has grown by an eighth.
    bool has_grown(const StepClock& clock) const {
        if (evidence_.has_new_pseudo_counts()) return true;
        const auto elapsed = static_cast<double>(clock.steps - clock.planned_steps);
        if (elapsed >= kEpisodicGrowth * static_cast<double>(clock.planned_steps)) return true;
        for (const std::size_t tile : evidence_.changed_tiles()) {
            for (const int pair : evidence_.changed_pairs(tile)) {
                const double planned = total_weight(evidence_.seen(Scope::planned, tile, pair));
                const double seen = total_weight(evidence_.seen(Scope::seen, tile, pair));
                if (seen >= (1 + kEpisodicGrowth) * planned) return true;
            }
        }
        return false;
    }

  private:
    static constexpr double kGrowth = 1.0 / 16, kEpisodicGrowth = 1.0 / 8;

    struct Visits {
        double planned, since;
    };

    Visits visits_to(int state, int action, const StepClock& clock) const {
        const std::size_t tile = as_size(task_.tiling.tile_of(state));
        const auto seen = [&](Scope scope) {
            return total_weight(evidence_.seen(scope, tile, state * task_.actions + action));
        };
        const double planned =
            seen(Scope::planned) * task_.fading(clock.planned_steps, clock.steps);
        return {planned, seen(Scope::seen) - planned};
    }

    const Task& task_;
    const Evidence& evidence_;
    bool dynamic_, doubling_;
};

}  // namespace bu
