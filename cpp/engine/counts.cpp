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
constexpr int kMostRewards = kExactRewards + 2 * kRewardBins;

}  // namespace

std::size_t Tile::place_of(int index) const {
    const auto before = [&](const Cell& cell) { return cell.index < index; };
    return static_cast<std::size_t>(std::partition_point(cells.begin(), cells.end(), before) -
                                    cells.begin());
}

Counts::Counts(const Task& task, Key key)
    : task_(task),
      key_(key),
      tiles_(wide(task.layers()) * wide(task.tiling.tiles)),
      states_with_data_(wide(task.layers()), 0) {}

void Counts::add(const Transition& transition) {
    const int layer = task_.layer(transition.step);
    Cell& cell = change(layer, transition.state, transition.action);
    Atom& atom = atom_for(cell, transition);
    const double coin =
        (key_ / layer / cell.index / (&atom - cell.seen.data()) / atom.count).uniform();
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

Atom& Counts::atom_for(Cell& cell, const Transition& transition) const {
    // Few atoms match, in no order, so they are listed without a branch on each.
    Atom* alike[kMostRewards + 1];
    int rewards = 0;
    for (Atom& atom : cell.seen) {
        alike[rewards] = &atom;
        rewards +=
            (atom.next_state == transition.next_state) & (atom.terminated == transition.terminated);
        if (rewards == kMostRewards) break;
    }
    double distance = std::numeric_limits<double>::infinity();
    int nearest = 0;
    for (int i = 0; i < rewards; ++i) {
        const double gap = std::abs(alike[i]->reward - transition.reward);
        nearest += (i - nearest) & -static_cast<int>(gap < distance);
        distance = std::min(distance, gap);
    }
    const bool close = distance <= (task_.reward.high - task_.reward.low) / kRewardBins;
    if (distance == 0 || rewards >= (close ? kExactRewards : kMostRewards)) return *alike[nearest];
    return cell.seen.emplace_back(
        Atom{transition.reward, 0, 0, transition.next_state, transition.terminated});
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
