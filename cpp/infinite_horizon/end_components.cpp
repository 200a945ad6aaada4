#include "infinite_horizon/end_components.hpp"

#include <algorithm>
#include <vector>

#include "support/span.hpp"

namespace bu {
namespace {

// For each state, the live rows that may lead to it.
class Predecessors {
  public:
    Predecessors(const SparseMdp& mdp, const bool* live, Team& team)
        : owner_(static_cast<std::size_t>(mdp.rows())), first_(as_size(mdp.states) + 3, 0) {
        const auto for_each_entry = [&](const auto& visit) {
            for (std::int64_t row = 0; row < mdp.rows(); ++row) {
                if (row % 1024 == 0) team.poll();
                if (!live[row]) continue;
                for (auto entry = mdp.first[row]; entry < mdp.first[row + 1]; ++entry) {
                    visit(static_cast<std::uint32_t>(row), as_size(mdp.successor[entry]));
                }
            }
        };
        for_each_entry([&](std::uint32_t, std::size_t to) { ++first_[to + 2]; });
        for (std::size_t i = 1; i < first_.size(); ++i) first_[i] += first_[i - 1];
        rows_.resize(first_.back());
        for_each_entry([&](std::uint32_t row, std::size_t to) { rows_[first_[to + 1]++] = row; });
        for (int state = 0; state < mdp.states; ++state) {
            std::fill(owner_.begin() + mdp.first_row[state],
                      owner_.begin() + mdp.first_row[state + 1], state);
        }
    }

    std::size_t owner(std::int64_t row) const { return as_size(owner_.begin()[row]); }
    Span<std::uint32_t> rows(std::size_t state) const {
        return {rows_.data() + first_[state], first_[state + 1] - first_[state]};
    }

  private:
    std::vector<int> owner_;
    std::vector<std::size_t> first_;
    std::vector<std::uint32_t> rows_;
};

// Drops live rows, and then those that may lead to a state with none left.
class RowPruner {
  public:
    RowPruner(const SparseMdp& mdp, bool* live, Team& team)
        : into_(mdp, live, team), live_(live), team_(team), held_(as_size(mdp.states)) {
        for (std::size_t state = 0; state < held_.size(); ++state) {
            held_[state] =
                std::count(live + mdp.first_row[state], live + mdp.first_row[state + 1], true);
            if (held_[state] == 0) bare_.push_back(state);
        }
    }

    void drop(std::int64_t row) {
        live_[row] = false;
        if (--held_[into_.owner(row)] == 0) bare_.push_back(into_.owner(row));
    }

    // Drops the rows into states that have none, and so on.
    void spread() {
        while (!bare_.empty()) {
            const std::size_t state = bare_.back();
            bare_.pop_back();
            for (const std::uint32_t row : into_.rows(state)) {
                if (live_[row]) drop(row);
            }
            if (state % 1024 == 0) team_.poll();
        }
    }

  private:
    const Predecessors into_;
    bool* live_;
    Team& team_;
    std::vector<std::ptrdiff_t> held_;
    std::vector<std::size_t> bare_;
};

// Tarjan's strongly connected components, each named by one of its states. No live row may end.
void label_components(const SparseMdp& mdp, const bool* live, std::int32_t* label, Team& team) {
    struct Visit {
        int state, low;
        std::int64_t row, entry;
    };
    constexpr int kDone = std::numeric_limits<int>::max();
    std::vector<Visit> path;
    std::vector<int> order(as_size(mdp.states), 0), open;
    int visited = 0;
    const auto enter = [&](int state) {
        const std::int64_t row = mdp.first_row[state];
        path.push_back({state, order[as_size(state)] = ++visited, row, mdp.first[row]});
        open.push_back(state);
        if (visited % 1024 == 0) team.poll();
    };
    for (int root = 0; root < mdp.states; ++root) {
        if (order[as_size(root)] == 0) enter(root);
        while (!path.empty()) {
            Visit& at = path.back();
            if (at.row == mdp.first_row[at.state + 1]) {
                const Visit left = at;
                path.pop_back();
                if (!path.empty()) path.back().low = std::min(path.back().low, left.low);
                while (left.low == order[as_size(left.state)]) {
                    label[open.back()] = left.state;
                    order[as_size(open.back())] = kDone;
                    open.pop_back();
                }
            } else if (!live[at.row] || at.entry == mdp.first[at.row + 1]) {
                at.entry = mdp.first[++at.row];
            } else if (const int next = mdp.successor[at.entry++]; order[as_size(next)] == 0) {
                enter(next);
            } else {
                at.low = std::min(at.low, order[as_size(next)]);
            }
        }
    }
}

// Calls visit(state, row) for each live row with a successor for which `holds(state, successor)`.
template <class Holds, class Visit>
void for_rows_with(const SparseMdp& mdp, const bool* live, Holds holds, Visit visit) {
    for (int state = 0; state < mdp.states; ++state) {
        for (auto row = mdp.first_row[state]; row < mdp.first_row[state + 1]; ++row) {
            if (live[row] &&
                std::any_of(mdp.successor + mdp.first[row], mdp.successor + mdp.first[row + 1],
                            [&](int next) { return holds(state, next); })) {
                visit(row);
            }
        }
    }
}

}  // namespace

void drop_dead_ends(const SparseMdp& mdp, bool* live, Team& team) {
    RowPruner(mdp, live, team).spread();
}

void route_to_goals(const SparseMdp& mdp, const bool* live, std::int64_t* policy, Team& team) {
    const Predecessors into(mdp, live, team);
    std::vector<double> distance(as_size(mdp.states) + 1, mdp.states);
    std::vector<std::size_t> queue;
    for (std::size_t state = 0; state < as_size(mdp.states); ++state) {
        if (policy[state] >= 0) distance[state] = 0, queue.push_back(state);
    }
    for (std::size_t done = 0; done < queue.size(); ++done) {
        for (const std::uint32_t row : into.rows(queue[done])) {
            const std::size_t state = into.owner(row);
            if (distance[state] < mdp.states) continue;
            distance[state] = distance[queue[done]] + 1, queue.push_back(state);
        }
    }
    for (const std::size_t to : queue) {
        for (const std::uint32_t row : into.rows(to)) {
            std::int64_t& chosen = policy[into.owner(row)];
            if (distance[into.owner(row)] != distance[to] + 1) continue;
            if (chosen < 0 || mdp.mean(row, distance.data()) < mdp.mean(chosen, distance.data())) {
                chosen = row;
            }
        }
    }
}

void find_end_components(const SparseMdp& mdp, bool* live, std::int32_t* component, Team& team) {
    // A row that only stays put is in an end component whatever else is. Set aside, it does not
    // hold up the spread, which would otherwise take one search of the graph for each state of a
    // corridor.
    std::vector<std::int64_t> waits;
    for (int state = 0; state < mdp.states; ++state) {
        for (auto row = mdp.first_row[state]; row < mdp.first_row[state + 1]; ++row) {
            if (live[row] &&
                std::all_of(mdp.successor + mdp.first[row], mdp.successor + mdp.first[row + 1],
                            [&](int next) { return next == state; })) {
                waits.push_back(row), live[row] = false;
            }
        }
    }
    RowPruner pruner(mdp, live, team);
    bool dropped = true;
    const auto drop = [&](std::int64_t row) { pruner.drop(row), dropped = true; };
    for_rows_with(mdp, live, [&](int, int next) { return next == mdp.states; }, drop);
    while (dropped) {
        dropped = false;
        pruner.spread();
        label_components(mdp, live, component, team);
        for_rows_with(
            mdp, live, [&](int at, int next) { return component[next] != component[at]; }, drop);
        team.poll();
    }
    for (const std::int64_t row : waits) live[row] = true;
    for (int state = 0; state < mdp.states; ++state) {
        bool* const end = live + mdp.first_row[state + 1];
        if (std::find(live + mdp.first_row[state], end, true) == end) component[state] = -1;
    }
}

}  // namespace bu
