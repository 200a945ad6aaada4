#include "engine/atom_table.hpp"

#include <algorithm>

#include "engine/rows.hpp"
#include "support/error.hpp"

namespace bu {
namespace {

void append(AtomTable& table, const Task& task, std::size_t tile, const CellEvidence& cell) {
    for (const SeenOutcome& atom : cell.seen) {
        table.integers.insert(
            table.integers.end(),
            {task.layer_of_tile(tile), cell.index / task.actions, cell.index % task.actions,
             atom.next_state, atom.terminated, static_cast<std::int64_t>(atom.weight),
             static_cast<std::int64_t>(atom.successes)});
        table.rewards.push_back(atom.reward);
    }
}

void restore(Agent& agent, const AtomTable& table) {
    using T = AtomTable;
    std::int64_t room = 100'000'000'000'000;  // visits; keeps every sum exact in a double
    std::vector<SeenOutcome> atoms;
    for (std::size_t i = 0; i < table.rewards.size(); ++i) {
        const std::int64_t* const row = &table.integers[i * T::kColumns];
        const Transition seen =
            checked_transition(agent.task, row[T::layer], row[T::state], row[T::action],
                               table.rewards[i], row[T::next_state], row[T::terminated] != 0);
        if (seen.step >= agent.task.layers() || row[T::count] < 1 || row[T::count] > room ||
            row[T::successes] < 0 || row[T::successes] > row[T::count]) {
            refuse("an atom has an impossible step or count");
        }
        room -= row[T::count];
        atoms.push_back(
            {{seen.reward, static_cast<double>(row[T::count]), seen.next_state, seen.terminated},
             static_cast<double>(row[T::successes])});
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
        for (const CellEvidence& cell : agent.evidence.cells(scope, tile)) {
            append(table, agent.task, tile, cell);
        }
    }
    return table;
}

AtomTable newer_atoms(const Agent& agent) {
    AtomTable table;
    for (std::size_t tile = 0; tile < agent.task.all_tiles(); ++tile) {
        std::vector<int> changed = agent.evidence.changed_cells(tile);
        std::sort(changed.begin(), changed.end());
        for (const int index : changed) {
            append(table, agent.task, tile, agent.evidence.cell(Scope::seen, tile, index));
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
