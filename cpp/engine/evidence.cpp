#include "engine/evidence.hpp"

#include <algorithm>
#include <utility>

#include "engine/coins.hpp"
#include "support/error.hpp"
#include "support/sorting.hpp"

namespace bu {
namespace {

// A cell fades no further than this, so that it keeps the proportions of its outcomes.
constexpr double kFaintestCell = 1e-6;

}  // namespace

Evidence::Evidence(const Task& task, Key key) : task_(task), key_(key), tiles_(task.all_tiles()) {}

void Evidence::add(const Transition& transition) {
    count(transition, change(task_.layer(transition.step), transition.state, transition.action));
}

void Evidence::add(const std::vector<Transition>& batch) {
    std::vector<std::uint64_t> cells(batch.size());
    std::transform(batch.begin(), batch.end(), cells.begin(), [&](const Transition& row) {
        return as_size(task_.layer(row.step)) * task_.cells() +
               as_size(row.state * task_.actions + row.action);
    });
    const std::vector<std::size_t> order = stable_order(cells);
    for (auto row = order.begin(); row != order.end();) {
        const Transition& first = batch[*row];
        const int layer = task_.layer(first.step);
        SeenCell& cell = change(layer, first.state, first.action);
        for (; row != order.end(); ++row) {
            if (order.end() - row > 8) __builtin_prefetch(&batch[row[8]]);
            const Transition& next = batch[*row];
            if (next.state != first.state || next.action != first.action) break;
            if (task_.layer(next.step) != layer) break;
            count(next, cell);
        }
    }
}

void Evidence::count(const Transition& transition, SeenCell& cell) const {
    const int number = cell.tally.match(transition, task_.reward.high - task_.reward.low);
    SeenOutcome& outcome = cell.tally[number];
    const Key name = key_ / task_.layer(transition.step) / cell.index / number;
    const Key coin = name / static_cast<std::int64_t>(outcome.weight);
    outcome.successes += coin_succeeds(coin, transition.reward, task_.reward);
    outcome.reward += (transition.reward - outcome.reward) / ++outcome.weight;
}

void Evidence::add_fading(Span<Transition> batch, std::int64_t steps) {
    const std::int64_t end = steps + static_cast<std::int64_t>(batch.size());
    if (const double factor = task_.fading(steps, end); factor < 1) fade(factor);
    for (const Transition& row : batch) {
        Tally& tally = change(task_.layer(row.step), row.state, row.action).tally;
        SeenOutcome& outcome = tally[tally.match(row, task_.reward.high - task_.reward.low)];
        const double weight = std::max(task_.fading(++steps, end), Borrowed::kNegligibleWeight);
        outcome.successes += weight * coin_succeeds(key_ / steps, row.reward, task_.reward);
        outcome.weight += weight;
        outcome.reward += (row.reward - outcome.reward) * (weight / outcome.weight);
    }
}

void Evidence::fade(double factor) {
    for (std::size_t number = 0; number < tiles_.size(); ++number) {
        for (SeenCell& cell : tiles_[number].cells) {
            const Span<SeenOutcome> outcomes = cell.tally.outcomes();
            const double kept = std::max(factor, kFaintestCell / total_weight(outcomes));
            if (kept >= 1) continue;
            if (!tiles_[number].has_changed(cell)) keep_planned(number, cell);
            for (int i = 0; as_size(i) < outcomes.size(); ++i) {
                SeenOutcome& outcome = cell.tally[i];
                outcome.weight = std::max(outcome.weight * kept, Borrowed::kNegligibleWeight);
                outcome.successes *= kept;
            }
        }
    }
}

void Evidence::restore(int layer, int state, int action, std::vector<SeenOutcome> outcomes) {
    SeenCell& cell = change(layer, state, action);
    const Span<SeenOutcome> planned =
        tiles_[task_.tile_number(layer, task_.tiling.tile_of(state))].outcomes(Scope::planned,
                                                                               cell);
    const auto grew = [&](const Outcome& was, const Outcome& now) {
        return (task_.forgets() || now.weight >= was.weight) &&
               destination(now) == destination(was);
    };
    if (outcomes.size() < planned.size() ||
        !std::equal(planned.begin(), planned.end(), outcomes.begin(), grew)) {
        throw InputError("a cell has lost data since its last plan");
    }
    cell.tally = Tally(std::move(outcomes));
}

Evidence::SeenCell& Evidence::change(int layer, int state, int action) {
    const std::size_t number = task_.tile_number(layer, task_.tiling.tile_of(state));
    SeenTile& tile = tiles_[number];
    const int index = state * task_.actions + action;
    auto cell = tile.cells.begin() + static_cast<std::ptrdiff_t>(place_of(tile.cells, index));
    if (cell == tile.cells.end() || cell->index != index) {
        cell = tile.cells.insert(cell, SeenCell{index, 0, 0, {}});
    }
    if (!tile.has_changed(*cell)) keep_planned(number, *cell);
    return *cell;
}

void Evidence::keep_planned(std::size_t number, SeenCell& cell) {
    SeenTile& tile = tiles_[number];
    const Span<SeenOutcome> old = cell.tally.outcomes();
    tile.planned.insert(tile.planned.end(), old.begin(), old.end());
    if (tile.changed.empty()) changed_tiles_.push_back(number);
    tile.changed.push_back(cell.index);
    cell.planned_first = tile.planned_base + tile.planned.size() - old.size();
    cell.planned_size = static_cast<std::uint32_t>(old.size());
}

void Evidence::borrow(Borrowed borrowed) {
    new_borrowed_.reset();
    if (!borrowed.empty() || !borrowed_.empty()) new_borrowed_ = std::move(borrowed);
}

void Evidence::commit() {
    constexpr std::size_t kWorthKeeping = 4096;  // room for outcomes; episodes seldom need more
    for (const std::size_t number : changed_tiles_) {
        SeenTile& tile = tiles_[number];
        tile.planned_base += tile.planned.size() + 1;
        tile.changed.clear();
        tile.planned.clear();
        if (tile.planned.capacity() > kWorthKeeping) std::vector<SeenOutcome>().swap(tile.planned);
    }
    changed_tiles_.clear();
    if (new_borrowed_) borrowed_ = std::move(*new_borrowed_);
    new_borrowed_.reset();
}

const Borrowed& Evidence::borrowed(Scope scope) const {
    if (scope == Scope::seen) return nothing_borrowed_;
    return scope == Scope::latest && new_borrowed_ ? *new_borrowed_ : borrowed_;
}

Span<SeenOutcome> Evidence::SeenTile::outcomes(Scope scope, const SeenCell& cell) const {
    if (scope != Scope::planned || !has_changed(cell)) return cell.tally.outcomes();
    return {planned.data() + (cell.planned_first - planned_base), cell.planned_size};
}

Span<SeenOutcome> Evidence::seen(Scope scope, std::size_t number, int index) const {
    const SeenTile& tile = tiles_[number];
    const std::size_t place = place_of(tile.cells, index);
    if (place == tile.cells.size() || tile.cells[place].index != index) return {};
    return tile.outcomes(scope, tile.cells[place]);
}

CellEvidence Evidence::cell(Scope scope, std::size_t number, int index) const {
    CellEvidence found{index, {}, 0, seen(scope, number, index)};
    const Borrowed& loans = borrowed(scope);
    if (loans.empty()) return found;
    for (const Borrowed::Cell& loan :
         loans.cells(task_.layer_of_tile(number), as_size(index), as_size(index) + 1)) {
        found.borrowed = loans.outcomes(loan);
        found.borrowed_weight = loan.weight;
    }
    return found;
}

std::vector<CellEvidence> Evidence::cells(Scope scope, std::size_t number) const {
    const SeenTile& tile = tiles_[number];
    const Borrowed& loans = borrowed(scope);
    const std::size_t size = as_size(task_.tiling.cells());
    const std::size_t first = number % as_size(task_.tiling.tiles) * size;
    const Span<Borrowed::Cell> lent = loans.cells(task_.layer_of_tile(number), first, first + size);

    std::vector<CellEvidence> found;
    found.reserve(std::min(size, tile.cells.size() + lent.size()));
    const Borrowed::Cell* loan = lent.begin();
    const auto take_loan = [&] {
        found.push_back({loan->index, loans.outcomes(*loan), loan->weight, {}});
        ++loan;
    };
    for (const SeenCell& cell : tile.cells) {
        const Span<SeenOutcome> seen = tile.outcomes(scope, cell);
        if (seen.empty()) continue;
        while (loan != lent.end() && loan->index <= cell.index) take_loan();
        if (found.empty() || found.back().index != cell.index) {
            found.push_back({cell.index, {}, 0, {}});
        }
        found.back().seen = seen;
    }
    while (loan != lent.end()) take_loan();
    return found;
}

}  // namespace bu
