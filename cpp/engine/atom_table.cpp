#include "engine/atom_table.hpp"

#include <algorithm>
#include <cmath>

#include "engine/rows.hpp"
#include "support/error.hpp"

namespace bu {
namespace {

void append(AtomTable& table, const Task& task, std::size_t tile, const PairEvidence& pair) {
    double total = 0;
    for (const SeenOutcome& atom : pair.seen) {
        // The running sum is rounded, so that many faint atoms still add up to their weight.
        const std::int64_t before = std::llround(total),
                           count = std::llround(total += atom.weight) - before;
        table.integers.insert(table.integers.end(),
                              {task.layer_of_tile(tile), pair.index / task.actions,
                               pair.index % task.actions, atom.next_state, atom.terminated, count,
                               std::min(count, static_cast<std::int64_t>(atom.successes))});
        if (task.forgets()) table.faded.insert(table.faded.end(), {atom.weight, atom.successes});
        table.rewards.push_back(atom.reward);
    }
}

void restore(Agent& agent, const AtomTable& table) {
    using T = AtomTable;
    const bool faded = agent.task.forgets();
    if (table.faded.size() != (faded ? 2 * table.rewards.size() : 0)) {
        refuse("the table of atoms does not have one faded weight for each reward");
    }
    double room = 1e14;  // visits; keeps every sum exact in a double
    std::vector<SeenOutcome> atoms;
    for (std::size_t i = 0; i < table.rewards.size(); ++i) {
        const std::int64_t* const row = &table.integers[i * T::kColumns];
        const Transition seen =
            checked_transition(agent.task, row[T::layer], row[T::state], row[T::action],
                               table.rewards[i], row[T::next_state], row[T::terminated] != 0);
        const double weight = faded ? table.faded[2 * i] : static_cast<double>(row[T::count]);
        const double successes =
            faded ? table.faded[2 * i + 1] : static_cast<double>(row[T::successes]);
        if (seen.step >= agent.task.layers() ||
            !(weight >= PseudoCounts::kNegligibleWeight && weight <= room) ||
            !(successes >= 0 && successes <= weight)) {
            refuse("an atom has an impossible step or count");
        }
        room -= weight;
        atoms.push_back({{seen.reward, weight, seen.next_state, seen.terminated}, successes});
        if (i + 1 == table.rewards.size() ||
            !std::equal(row, row + T::next_state, row + T::kColumns)) {
            agent.evidence.restore(seen.step, seen.state, seen.action, atoms);
            atoms.clear();
        }
    }
}

}  // namespace

AtomTable seen_atoms(const Agent& agent, Scope scope, int first_layer, int end_layer) {
    AtomTable table;
    const std::size_t end = agent.task.tile_number(end_layer, 0);
    for (std::size_t tile = agent.task.tile_number(first_layer, 0); tile < end; ++tile) {
        for (const PairEvidence& pair : agent.evidence.pairs(scope, tile)) {
            append(table, agent.task, tile, pair);
        }
    }
    return table;
}

AtomTable whole_atoms(const Agent& agent) {
    AtomTable all = seen_atoms(agent, Scope::seen, 0, agent.task.layers()), kept;
    if (!agent.task.forgets()) return all;
    for (std::size_t i = 0; i < all.rewards.size(); ++i) {
        const std::int64_t* const row = &all.integers[i * AtomTable::kColumns];
        if (row[AtomTable::count] == 0) continue;
        kept.integers.insert(kept.integers.end(), row, row + AtomTable::kColumns);
        kept.rewards.push_back(all.rewards[i]);
    }
    return kept;
}

AtomTable newer_atoms(const Agent& agent) {
    AtomTable table;
    for (std::size_t tile = 0; tile < agent.task.all_tiles(); ++tile) {
        std::vector<int> changed = agent.evidence.changed_pairs(tile);
        std::sort(changed.begin(), changed.end());
        for (const int index : changed) {
            append(table, agent.task, tile, agent.evidence.pair(Scope::seen, tile, index));
        }
    }
    return table;
}

void restore_atoms(Agent& agent, const AtomTable& planned, const AtomTable& newer) {
    restore(agent, planned);
    agent.commit(1);
    restore(agent, newer);
}

}  // namespace bu
