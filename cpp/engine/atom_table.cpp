#include "engine/atom_table.hpp"

#include <algorithm>
#include <stdexcept>

namespace bu {
namespace {

void append(AtomTable& table, const Task& task, int layer, int cell,
            const std::vector<Atom>& atoms) {
    for (const Atom& atom : atoms) {
        table.integers.insert(table.integers.end(),
                              {layer, cell / task.actions, cell % task.actions, atom.next_state,
                               atom.terminated, atom.count, atom.successes});
        table.rewards.push_back(atom.reward);
    }
}

void restore(Agent& agent, const AtomTable& table) {
    using T = AtomTable;
    std::int64_t room = 100'000'000'000'000;  // visits; keeps every sum exact in a double
    std::vector<Atom> atoms;
    for (std::size_t i = 0; i < table.rewards.size(); ++i) {
        const std::int64_t* const row = &table.integers[i * T::kColumns];
        const Transition seen =
            agent.check(row[T::layer], row[T::state], row[T::action], table.rewards[i],
                        row[T::next_state], row[T::terminated] != 0);
        if (seen.step >= agent.task.layers() || row[T::count] < 1 || row[T::count] > room ||
            row[T::successes] < 0 || row[T::successes] > row[T::count]) {
            throw std::invalid_argument("an atom has an impossible step or count");
        }
        room -= row[T::count];
        atoms.push_back(
            {seen.reward, row[T::count], row[T::successes], seen.next_state, seen.terminated});
        if (i + 1 == table.rewards.size() ||
            !std::equal(row, row + T::next_state, row + T::kColumns)) {
            agent.counts.restore(seen.step, seen.state, seen.action, atoms);
            atoms.clear();
        }
    }
}

}  // namespace

AtomTable planned_atoms(const Agent& agent, int first_layer, int end_layer) {
    AtomTable table;
    for (int layer = first_layer; layer < end_layer; ++layer) {
        agent.counts.for_each_cell(layer, [&](const Cell& cell) {
            append(table, agent.task, layer, cell.index, cell.planned);
        });
    }
    return table;
}

AtomTable newer_atoms(const Agent& agent) {
    AtomTable table;
    for (int layer = 0; layer < agent.task.layers(); ++layer) {
        agent.counts.for_each_cell(layer, [&](const Cell& cell) {
            if (cell.changed) append(table, agent.task, layer, cell.index, cell.seen);
        });
    }
    return table;
}

void restore_atoms(Agent& agent, const AtomTable& planned, const AtomTable& newer) {
    restore(agent, planned);
    agent.counts.commit(1);
    restore(agent, newer);
}

}  // namespace bu
