#include "engine/counts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "support/team.hpp"

namespace bu {
namespace {

// A next state of a cell keeps this many distinct rewards as they are. After that, a reward
// within 1 / kRewardBins of the reward range of an atom joins it, and moves it to their mean.
constexpr int kExactRewards = 32;
constexpr int kRewardBins = 64;

std::vector<Cell>::iterator find(std::vector<Cell>& cells, int index) {
    return std::partition_point(cells.begin(), cells.end(),
                                [&](const Cell& cell) { return cell.index < index; });
}

}  // namespace

Counts::Counts(const Task& task, Key key)
    : task_(task), key_(key), tiles_(wide(task.layers()) * wide(task.tiling.tiles)) {}

void Counts::add(const Transition& transition) {
    const int layer = task_.layer(transition.step);
    Cell& cell = change(layer, transition.state, transition.action);
    Atom& atom = atom_for(cell, transition);
    const double coin = (key_ / layer / cell.index / (&atom - cell.seen.data()) / atom.count).uniform();
    const auto [low, high] = task_.reward;
    atom.successes += coin * (high - low) < transition.reward - low;
    atom.reward += (transition.reward - atom.reward) / static_cast<double>(++atom.count);
}

void Counts::restore(int layer, int state, int action, std::vector<Atom> atoms) {
    Cell& cell = change(layer, state, action);
    if (atoms.size() < cell.planned.size()) throw std::invalid_argument("a cell has lost atoms");
    cell.seen = std::move(atoms);
}

Cell& Counts::change(int layer, int state, int action) {
    const std::size_t place = tile_index(layer, task_.tiling.tile_of(state));
    Tile& tile = tiles_[place];
    const int index = state * task_.actions + action;
    auto cell = find(tile.cells, index);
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

Atom& Counts::atom_for(Cell& cell, const Transition& transition) const {
    Atom* nearest = nullptr;
    double distance = std::numeric_limits<double>::infinity();
    int rewards = 0;
    for (Atom& atom : cell.seen) {
        if (atom.next_state != transition.next_state || atom.terminated != transition.terminated) {
            continue;
        }
        if (atom.reward == transition.reward) return atom;
        ++rewards;
        if (std::abs(atom.reward - transition.reward) < distance) {
            nearest = &atom;
            distance = std::abs(atom.reward - transition.reward);
        }
    }
    const bool close = distance <= (task_.reward.high - task_.reward.low) / kRewardBins;
    if (rewards >= (close ? kExactRewards : kExactRewards + 2 * kRewardBins)) return *nearest;
    return cell.seen.emplace_back(
        Atom{transition.reward, 0, 0, transition.next_state, transition.terminated});
}

void Counts::commit(int threads) {
    std::vector<Totals> gains(changed_tiles_.size());
    Team team(threads);  // one with no host, since half a commit would match no plan
    team.for_each(static_cast<int>(gains.size()), [&](int part, int) {
        gains[wide(part)] = commit(tiles_[changed_tiles_[wide(part)]]);
    });
    for (const Totals& gain : gains) {
        totals_.visits += gain.visits;
        totals_.cells += gain.cells;
        totals_.atoms += gain.atoms;
        totals_.terminated |= gain.terminated;
    }
    changed_tiles_.clear();
}

Totals Counts::commit(Tile& tile) const {
    Totals gain;
    for (const int index : tile.changed) {
        Cell& cell = *find(tile.cells, index);
        gain.cells += cell.planned.empty();
        gain.atoms += static_cast<std::int64_t>(cell.seen.size() - cell.planned.size());
        gain.visits -= cell.visits;
        cell.planned = cell.seen;
        cell.changed = false;
        cell.visits = 0;
        for (const Atom& atom : cell.planned) {
            cell.visits += atom.count;
            gain.terminated |= atom.terminated;
        }
        gain.visits += cell.visits;

        const int first_index = index - index % task_.actions;
        const auto first = find(tile.cells, first_index);
        auto end = first;
        std::int64_t state_visits = 0;
        for (; end != tile.cells.end() && end->index < first_index + task_.actions; ++end) {
            state_visits += end->visits;
        }
        std::for_each(first, end, [&](Cell& sibling) { sibling.state_visits = state_visits; });

        if (gain.atoms == 0) tile.packed.update(cell, task_);
    }
    if (gain.atoms != 0) tile.packed.pack(tile.cells, task_);
    tile.changed.clear();
    return gain;
}

}  // namespace bu
