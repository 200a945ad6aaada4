#pragma once

#include <optional>
#include <vector>

#include "engine/borrowed.hpp"
#include "engine/tally.hpp"
#include "engine/task.hpp"
#include "support/key.hpp"

namespace bu {

// Which of the evidence to read.
enum class Scope {
    planned,  // seen and borrowed, as the last commit found them
    latest,   // seen and borrowed, now
    seen,     // seen alone, now
};

// Weighted outcomes, seen or borrowed, in one layer or in one for each step. Each is held once.
// Only what has changed since the last commit also keeps its old form, so that whatever a plan
// left undone can still be computed from the data that it had.
class Evidence {
  public:
    Evidence(const Task& task, Key key);

    void add(const Transition& transition);

    // The same as adding each in turn, but faster: it goes cell by cell.
    void add(const std::vector<Transition>& batch);

    // Where the task forgets: the transitions that follow the first `steps`. All weights fade.
    void add_fading(Span<Transition> batch, std::int64_t steps);

    // Replaces what a cell has seen by stored outcomes.
    void restore(int layer, int state, int action, std::vector<SeenOutcome> outcomes);

    // Replaces all the borrowed outcomes.
    void borrow(Borrowed borrowed);

    // Makes the latest evidence the planned.
    void commit();

    // What has changed since then. Tiles are numbered as by `Task::tile_number`.
    bool has_new_data() const { return !changed_tiles_.empty() || has_new_borrowed(); }
    bool has_new_borrowed() const { return new_borrowed_.has_value(); }
    const std::vector<std::size_t>& changed_tiles() const { return changed_tiles_; }
    const std::vector<int>& changed_cells(std::size_t tile) const { return tiles_[tile].changed; }

    const Borrowed& borrowed(Scope scope) const;

    // One cell, which may have no outcomes.
    CellEvidence cell(Scope scope, std::size_t tile, int index) const;

    Span<SeenOutcome> seen(Scope scope, std::size_t tile, int index) const;

    // A tile's cells that have outcomes, in the order of their index.
    std::vector<CellEvidence> cells(Scope scope, std::size_t tile) const;

  private:
    struct SeenCell {
        int index;
        std::uint32_t planned_size;
        std::uint64_t planned_first;  // the number of its first outcome in its tile's `planned`
        Tally tally;
    };
    struct SeenTile {
        std::vector<SeenCell> cells;       // in the order of their index
        std::vector<int> changed;          // indices
        std::vector<SeenOutcome> planned;  // the old form of the changed cells
        // The number of planned[0]. A commit raises it past those of all the cells.
        std::uint64_t planned_base = 1;

        bool has_changed(const SeenCell& cell) const { return cell.planned_first >= planned_base; }
        Span<SeenOutcome> outcomes(Scope scope, const SeenCell& cell) const;
    };

    SeenCell& change(int layer, int state, int action);
    void count(const Transition& transition, SeenCell& cell) const;
    void fade(double factor);
    void keep_planned(std::size_t tile, SeenCell& cell);

    const Task& task_;
    Key key_;
    std::vector<SeenTile> tiles_;
    std::vector<std::size_t> changed_tiles_;
    Borrowed borrowed_;
    std::optional<Borrowed> new_borrowed_;
    const Borrowed nothing_borrowed_{};
};

}  // namespace bu
