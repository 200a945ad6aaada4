#pragma once

#include <memory>
#include <vector>

#include "engine/planner.hpp"

namespace bu {

// For Incr-Bayes-UCBVI: each seen outcome's sum of one Exp(1) draw a visit, in each of `samples`
// tables. A draw is keyed by its outcome and the visit's number, so the sums follow from the
// counts and need not be stored. They are kept less the count, which keeps their digits.
class VisitSums {
  public:
    // Adds one visit's draws, each less 1.
    using AddVisit = void (*)(Key key, int samples, float* surplus);

    struct Sum {
        std::int64_t visits;  // how many draws it holds
        int offset;           // of its `samples` entries in `surplus`
    };
    struct Pair {
        std::size_t pseudo_counts;  // how many atoms come before the seen ones
        Span<Sum> seen;
    };

    VisitSums(const Task& task, Key key, int samples, AddVisit add_visit);
    ~VisitSums();

    // Brings one pair's sums up to the request's evidence. Threads may work on different tiles.
    Pair catch_up(const PlanRequest& request, int layer, int tile, int pair);

    // It moves when a pair of the tile catches up.
    const float* surplus(int layer, int tile) const;

  private:
    struct Tables;

    const Task& task_;
    Key key_;
    int samples_;
    AddVisit add_visit_;
    std::unique_ptr<Tables[]> tiles_;
};

}  // namespace bu
