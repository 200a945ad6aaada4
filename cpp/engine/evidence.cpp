#include "engine/evidence.hpp"

#include <algorithm>
#include <utility>

#include "engine/coins.hpp"
#include "support/error.hpp"
#include "support/sorting.hpp"

namespace bu {
namespace {

// A pair fades no further than this, so that it keeps the proportions of its outcomes.
constexpr double kLeastPairWeight = 1e-6;

}  // namespace

Evidence::Evidence(const Task& task, Key key) : task_(task), key_(key), tiles_(task.all_tiles()) {}

void Evidence::add(const Transition& transition) {
    count(transition, change(task_.layer(transition.step), transition.state, transition.action));
}

void Evidence::add(const std::vector<Transition>& batch) {
    std::vector<std::uint64_t> pairs(batch.size());
    std::transform(batch.begin(), batch.end(), pairs.begin(), [&](const Transition& row) {
        return as_size(task_.layer(row.step)) * task_.pairs() +
               as_size(row.state * task_.actions + row.action);
    });
    const std::vector<std::size_t> order = stable_order(pairs);
    for (auto row = order.begin(); row != order.end();) {
        const Transition& first = batch[*row];
        const int layer = task_.layer(first.step);
        SeenPair& pair = change(layer, first.state, first.action);
        for (; row != order.end(); ++row) {
            if (order.end() - row > 8) __builtin_prefetch(&batch[row[8]]);
            const Transition& next = batch[*row];
            if (next.state != first.state || next.action != first.action) break;
            if (task_.layer(next.step) != layer) break;
            count(next, pair);
        }
    }
}

void Evidence::count(const Transition& transition, SeenPair& pair) const {
    const int number = pair.tally.match(transition, task_.reward.high - task_.reward.low);
    SeenOutcome& outcome = pair.tally[number];
    const Key name = key_ / task_.layer(transition.step) / pair.index / number;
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
        const double weight = std::max(task_.fading(++steps, end), PseudoCounts::kNegligibleWeight);
        outcome.successes += weight * coin_succeeds(key_ / steps, row.reward, task_.reward);
        outcome.weight += weight;
        outcome.reward += (row.reward - outcome.reward) * (weight / outcome.weight);
    }
}

void Evidence::fade(double factor) {
    for (std::size_t number = 0; number < tiles_.size(); ++number) {
        for (SeenPair& pair : tiles_[number].pairs) {
            const Span<SeenOutcome> outcomes = pair.tally.outcomes();
            const double kept = std::max(factor, kLeastPairWeight / total_weight(outcomes));
            if (kept >= 1) continue;
            if (!tiles_[number].has_changed(pair)) keep_planned(number, pair);
            for (int i = 0; as_size(i) < outcomes.size(); ++i) {
                SeenOutcome& outcome = pair.tally[i];
                outcome.weight = std::max(outcome.weight * kept, PseudoCounts::kNegligibleWeight);
                outcome.successes *= kept;
            }
        }
    }
}

void Evidence::restore(int layer, int state, int action, std::vector<SeenOutcome> outcomes) {
    SeenPair& pair = change(layer, state, action);
    const Span<SeenOutcome> planned =
        tiles_[task_.tile_number(layer, task_.tiling.tile_of(state))].outcomes(Scope::planned,
                                                                               pair);
    const auto grew = [&](const Outcome& was, const Outcome& now) {
        return (task_.forgets() || now.weight >= was.weight) &&
               destination(now) == destination(was);
    };
    if (outcomes.size() < planned.size() ||
        !std::equal(planned.begin(), planned.end(), outcomes.begin(), grew)) {
        throw InputError("a pair has lost data since its last plan");
    }
    pair.tally = Tally(std::move(outcomes));
}

Evidence::SeenPair& Evidence::change(int layer, int state, int action) {
    const std::size_t number = task_.tile_number(layer, task_.tiling.tile_of(state));
    SeenTile& tile = tiles_[number];
    const int index = state * task_.actions + action;
    auto pair = tile.pairs.begin() + static_cast<std::ptrdiff_t>(place_of(tile.pairs, index));
    if (pair == tile.pairs.end() || pair->index != index) {
        pair = tile.pairs.insert(pair, SeenPair{index, 0, 0, {}});
    }
    if (!tile.has_changed(*pair)) keep_planned(number, *pair);
    return *pair;
}

void Evidence::keep_planned(std::size_t number, SeenPair& pair) {
    SeenTile& tile = tiles_[number];
    const Span<SeenOutcome> old = pair.tally.outcomes();
    tile.planned.insert(tile.planned.end(), old.begin(), old.end());
    if (tile.changed.empty()) changed_tiles_.push_back(number);
    tile.changed.push_back(pair.index);
    pair.planned_first = tile.planned_base + tile.planned.size() - old.size();
    pair.planned_size = static_cast<std::uint32_t>(old.size());
}

void Evidence::borrow(PseudoCounts pseudo_counts) {
    new_pseudo_counts_.reset();
    if (!pseudo_counts.empty() || !pseudo_counts_.empty())
        new_pseudo_counts_ = std::move(pseudo_counts);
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
    if (new_pseudo_counts_) pseudo_counts_ = std::move(*new_pseudo_counts_);
    new_pseudo_counts_.reset();
}

const PseudoCounts& Evidence::pseudo_counts(Scope scope) const {
    if (scope == Scope::seen) return no_pseudo_counts_;
    return scope == Scope::latest && new_pseudo_counts_ ? *new_pseudo_counts_ : pseudo_counts_;
}

Span<SeenOutcome> Evidence::SeenTile::outcomes(Scope scope, const SeenPair& pair) const {
    if (scope != Scope::planned || !has_changed(pair)) return pair.tally.outcomes();
    return {planned.data() + (pair.planned_first - planned_base), pair.planned_size};
}

Span<SeenOutcome> Evidence::seen(Scope scope, std::size_t number, int index) const {
    const SeenTile& tile = tiles_[number];
    const std::size_t place = place_of(tile.pairs, index);
    if (place == tile.pairs.size() || tile.pairs[place].index != index) return {};
    return tile.outcomes(scope, tile.pairs[place]);
}

PairEvidence Evidence::pair(Scope scope, std::size_t number, int index) const {
    PairEvidence found{index, {}, 0, seen(scope, number, index)};
    const PseudoCounts& all_pseudo = pseudo_counts(scope);
    if (all_pseudo.empty()) return found;
    for (const PseudoCounts::Pair& run :
         all_pseudo.pairs(task_.layer_of_tile(number), as_size(index), as_size(index) + 1)) {
        found.pseudo_counts = all_pseudo.outcomes(run);
        found.pseudo_weight = run.weight;
    }
    return found;
}

std::vector<PairEvidence> Evidence::pairs(Scope scope, std::size_t number) const {
    const SeenTile& tile = tiles_[number];
    const PseudoCounts& all_pseudo = pseudo_counts(scope);
    const std::size_t size = as_size(task_.tiling.pairs());
    const std::size_t first = number % as_size(task_.tiling.tiles) * size;
    const Span<PseudoCounts::Pair> lent =
        all_pseudo.pairs(task_.layer_of_tile(number), first, first + size);

    std::vector<PairEvidence> found;
    found.reserve(std::min(size, tile.pairs.size() + lent.size()));
    const PseudoCounts::Pair* run = lent.begin();
    const auto take_run = [&] {
        found.push_back({run->index, all_pseudo.outcomes(*run), run->weight, {}});
        ++run;
    };
    for (const SeenPair& pair : tile.pairs) {
        const Span<SeenOutcome> seen = tile.outcomes(scope, pair);
        if (seen.empty()) continue;
        while (run != lent.end() && run->index <= pair.index) take_run();
        if (found.empty() || found.back().index != pair.index) {
            found.push_back({pair.index, {}, 0, {}});
        }
        found.back().seen = seen;
    }
    while (run != lent.end()) take_run();
    return found;
}

}  // namespace bu
