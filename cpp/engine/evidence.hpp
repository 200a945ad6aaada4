#pragma once

#include <optional>
#include <vector>

#include "engine/pseudo_counts.hpp"
#include "engine/tally.hpp"
#include "engine/task.hpp"
#include "support/key.hpp"

namespace bu {

// Which of the evidence to read.
enum class Scope {
    planned,  // observed and pseudo-counts, as the last commit found them
    latest,   // observed and pseudo-counts, now
    seen,     // observed alone, now
};

// Observed outcomes and pseudo-counts, in one layer or in one for each step. Each is held once.
// Only what has changed since the last commit also keeps its old form, so that whatever a plan
// left undone can still be computed from the data that it had.
class Evidence {
  public:
    Evidence(const Task& task, Key key);

    void add(const Transition& transition);

    // The same as adding each in turn, but faster: it goes pair by pair.
    void add(const std::vector<Transition>& batch);

    // Where the task forgets: the transitions that follow the first `steps`. All weights fade.
    void add_fading(Span<Transition> batch, std::int64_t steps);

    // Replaces what a pair has seen by stored outcomes.
    void restore(int layer, int state, int action, std::vector<SeenOutcome> outcomes);

    // Replaces all the pseudo-counts.
    void borrow(PseudoCounts pseudo_counts);

    // Makes the latest evidence the planned.
    void commit();

    // What has changed since then. Tiles are numbered as by `Task::tile_number`.
    bool has_new_data() const { return !changed_tiles_.empty() || has_new_pseudo_counts(); }
    bool has_new_pseudo_counts() const { return new_pseudo_counts_.has_value(); }
    const std::vector<std::size_t>& changed_tiles() const { return changed_tiles_; }
    const std::vector<int>& changed_pairs(std::size_t tile) const { return tiles_[tile].changed; }

    const PseudoCounts& pseudo_counts(Scope scope) const;

    // One pair, which may have no outcomes.
    PairEvidence pair(Scope scope, std::size_t tile, int index) const;

    Span<SeenOutcome> seen(Scope scope, std::size_t tile, int index) const;

    // A tile's pairs that have outcomes, in the order of their index.
    std::vector<PairEvidence> pairs(Scope scope, std::size_t tile) const;

  private:
    struct SeenPair {
        int index;
        std::uint32_t planned_size;
        std::uint64_t planned_first;  // the number of its first outcome in its tile's `planned`
        Tally tally;
    };
    struct SeenTile {
        std::vector<SeenPair> pairs;       // in the order of their index
        std::vector<int> changed;          // indices
        std::vector<SeenOutcome> planned;  // the old form of the changed pairs
        // The number of planned[0]. A commit raises it past those of all the pairs.
        std::uint64_t planned_base = 1;

        bool has_changed(const SeenPair& pair) const { return pair.planned_first >= planned_base; }
        Span<SeenOutcome> outcomes(Scope scope, const SeenPair& pair) const;
    };

    SeenPair& change(int layer, int state, int action);
    void count(const Transition& transition, SeenPair& pair) const;
    void fade(double factor);
    void keep_planned(std::size_t tile, SeenPair& pair);

    const Task& task_;
    Key key_;
    std::vector<SeenTile> tiles_;
    std::vector<std::size_t> changed_tiles_;
    PseudoCounts pseudo_counts_;
    std::optional<PseudoCounts> new_pseudo_counts_;
    const PseudoCounts no_pseudo_counts_{};
};

}  // namespace bu
