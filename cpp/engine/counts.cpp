#include "engine/counts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "support/stable_order.hpp"
#include "support/team.hpp"

namespace bu {
namespace {

// A next state of a cell keeps this many distinct rewards as they are. After that, a reward
// within 1 / kRewardBins of the reward range of an atom joins it, and moves it to their mean.
constexpr int kExactRewards = 32;
constexpr int kRewardBins = 64;
constexpr int kMostRewards = kExactRewards + 2 * kRewardBins;

constexpr int kWorthAnIndex = 64;  // rows of a batch in one cell

template <class Outcome>
int destination(const Outcome& outcome) {
    return 2 * outcome.next_state + outcome.terminated;
}

}  // namespace

// A binary search without branches, which would be mispredicted half of the time.
std::size_t Tile::place_of(int index) const {
    if (cells.empty()) return 0;
    std::size_t first = 0;
    for (std::size_t size = cells.size(); size > 1; size -= size / 2) {
        first += size / 2 * (cells[first + size / 2 - 1].index < index);
    }
    return first + (cells[first].index < index);
}

Counts::Counts(const Task& task, Key key)
    : task_(task),
      key_(key),
      tiles_(wide(task.layers()) * wide(task.tiling.tiles)),
      states_with_data_(wide(task.layers()), 0) {}

void Counts::add(const Transition& transition) {
    Cell& cell = change(task_.layer(transition.step), transition.state, transition.action);
    // Few atoms match, in no order, so they are listed without a branch on each.
    int alike[kMostRewards + 1], size = 0;
    for (int atom = 0; wide(atom) < cell.seen.size() && size < kMostRewards; ++atom) {
        alike[size] = atom;
        size += destination(cell.seen[wide(atom)]) == destination(transition);
    }
    count(transition, cell, alike, size);
}

void Counts::add(const std::vector<Transition>& batch) {
    std::vector<std::uint64_t> cells(batch.size());
    std::transform(batch.begin(), batch.end(), cells.begin(), [&](const Transition& row) {
        return wide(task_.layer(row.step)) * task_.cells() +
               wide(row.state * task_.actions + row.action);
    });
    const std::vector<std::size_t> order = stable_order(cells);
    for (auto first = order.begin(), end = first; first != order.end(); first = end) {
        while (end != order.end() && cells[*end] == cells[*first]) ++end;
        if (end - first < kWorthAnIndex) {
            std::for_each(first, end, [&](std::size_t row) { add(batch[row]); });
            continue;
        }
        const Transition& any = batch[*first];
        Cell& cell = change(task_.layer(any.step), any.state, any.action);
        std::unordered_map<int, std::vector<int>> index;
        for (int atom = 0; wide(atom) < cell.seen.size(); ++atom) {
            index[destination(cell.seen[wide(atom)])].push_back(atom);
        }
        for (auto row = first; row != end; ++row) {
            if (end - row > 8) __builtin_prefetch(&batch[row[8]]);
            std::vector<int>& alike = index[destination(batch[*row])];
            const int atoms = static_cast<int>(cell.seen.size());
            count(batch[*row], cell, alike.data(),
                  std::min(static_cast<int>(alike.size()), kMostRewards));
            if (cell.seen.size() > wide(atoms)) alike.push_back(atoms);
        }
    }
}

void Counts::count(const Transition& transition, Cell& cell, const int* alike, int size) const {
    double distance = std::numeric_limits<double>::infinity();
    int number = 0;
    for (int i = 0; i < size; ++i) {
        const double gap = std::abs(cell.seen[wide(alike[i])].reward - transition.reward);
        number += (alike[i] - number) & -static_cast<int>(gap < distance);
        distance = std::min(distance, gap);
    }
    const auto [low, high] = task_.reward;
    const bool close = distance <= (high - low) / kRewardBins;
    if (distance != 0 && size < (close ? kExactRewards : kMostRewards)) {
        number = static_cast<int>(cell.seen.size());
        cell.seen.push_back(
            {transition.reward, 0, 0, transition.next_state, transition.terminated});
    }
    Atom& atom = cell.seen[wide(number)];
    const Key coin = key_ / task_.layer(transition.step) / cell.index / number / atom.count;
    atom.successes += coin.uniform() * (high - low) < transition.reward - low;
    atom.reward += (transition.reward - atom.reward) / static_cast<double>(++atom.count);
}

void Counts::restore(int layer, int state, int action, std::vector<Atom> atoms) {
    Cell& cell = change(layer, state, action);
    const auto grew = [](const Atom& was, const Atom& now) {
        return now.count >= was.count && destination(now) == destination(was);
    };
    if (atoms.size() < cell.planned.size() ||
        !std::equal(cell.planned.begin(), cell.planned.end(), atoms.begin(), grew)) {
        throw std::invalid_argument("a cell has lost data since its last plan");
    }
    cell.seen = std::move(atoms);
}

Cell& Counts::change(int layer, int state, int action) {
    const std::size_t place = tile_index(layer, task_.tiling.tile_of(state));
    Tile& tile = tiles_[place];
    const int index = state * task_.actions + action;
    if (tile.state_visits.empty()) {
        tile.first_state = state - state % task_.tiling.stride;
        tile.state_visits.resize(wide(task_.tiling.stride), 0);
    }
    auto cell = tile.cells.begin() + static_cast<std::ptrdiff_t>(tile.place_of(index));
    if (cell == tile.cells.end() || cell->index != index) {
        cell = tile.cells.insert(cell, Cell{index, {}, {}});
    }
    if (!cell->changed) {
        if (tile.changed.empty()) changed_tiles_.push_back(place);
        tile.changed.push_back(index);
        cell->changed = true;
    }
    return *cell;
}

void Counts::commit(int threads) {
    std::vector<Gain> gains(changed_tiles_.size());
    Team team(threads);  // one with no host, since half a commit would match no plan
    team.for_each(static_cast<int>(gains.size()), [&](int part, int) {
        gains[wide(part)] = commit(tiles_[changed_tiles_[wide(part)]]);
    });
    for (std::size_t part = 0; part < gains.size(); ++part) {
        states_with_data_[changed_tiles_[part] / wide(task_.tiling.tiles)] += gains[part].states;
        has_termination_ |= gains[part].termination;
    }
    changed_tiles_.clear();
}

Counts::Gain Counts::commit(Tile& tile) const {
    Gain gain;
    bool new_atoms = false;
    for (const int index : tile.changed) {
        Cell& cell = tile.cells[tile.place_of(index)];
        std::int64_t& state_visits =
            tile.state_visits[wide(index / task_.actions - tile.first_state)];
        gain.states += state_visits == 0;
        new_atoms |= cell.seen.size() != cell.planned.size();
        state_visits -= cell.visits;
        cell.planned = cell.seen;
        cell.changed = false;
        cell.visits = 0;
        for (const Atom& atom : cell.planned) {
            cell.visits += atom.count;
            gain.termination |= atom.terminated;
        }
        state_visits += cell.visits;
        if (!new_atoms) tile.packed.update(cell, task_);
    }
    if (new_atoms) tile.packed.pack(tile.cells, task_);
    tile.changed.clear();
    return gain;
}

}  // namespace bu
