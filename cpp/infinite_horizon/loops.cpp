#include "infinite_horizon/loops.hpp"

#include <algorithm>
#include <vector>

namespace bu {
namespace {

// Live rows, with what is needed to follow them backwards.
class RowPruner {
  public:
    RowPruner(const Choices& choices, bool* live, Team& team)
        : choices_(choices),
          live_(live),
          team_(team),
          owner_(static_cast<std::size_t>(choices.rows())),
          held_(as_size(choices.states), 0),
          first_into_(as_size(choices.states) + 3, 0) {
        for_each_entry([&](std::int64_t, std::size_t to) { ++first_into_[to + 2]; });
        for (std::size_t i = 1; i < first_into_.size(); ++i) first_into_[i] += first_into_[i - 1];
        into_.resize(first_into_.back());
        for_each_entry([&](std::int64_t row, std::size_t to) {
            into_[first_into_[to + 1]++] = static_cast<std::uint32_t>(row);
        });
        for (int state = 0; state < choices.states; ++state) {
            for (auto row = choices.first_row[state]; row < choices.first_row[state + 1]; ++row) {
                owner_.begin()[row] = state;
                held_[as_size(state)] += live[row];
            }
            if (held_[as_size(state)] == 0) bare_.push_back(state);
        }
    }

    void drop(std::int64_t row) {
        live_[row] = false;
        const int state = owner_.begin()[row];
        if (--held_[as_size(state)] == 0) bare_.push_back(state);
    }

    // Drops the rows into states that have none, and so on.
    void spread() {
        while (!bare_.empty()) {
            const std::size_t state = as_size(bare_.back());
            bare_.pop_back();
            for (std::size_t i = first_into_[state]; i < first_into_[state + 1]; ++i) {
                if (live_[into_[i]]) drop(into_[i]);
            }
            if (state % 1024 == 0) team_.poll();
        }
    }

  private:
    template <class Visit>
    void for_each_entry(const Visit& visit) const {
        for (std::int64_t row = 0; row < choices_.rows(); ++row) {
            if (row % 1024 == 0) team_.poll();
            if (!live_[row]) continue;
            for (auto entry = choices_.first[row]; entry < choices_.first[row + 1]; ++entry) {
                visit(row, as_size(choices_.successor[entry]));
            }
        }
    }

    const Choices& choices_;
    bool* live_;
    Team& team_;
    std::vector<int> owner_, held_, bare_;
    std::vector<std::size_t> first_into_;
    std::vector<std::uint32_t> into_;
};

// Tarjan's strongly connected components, each named by one of its states. No live row may end.
void label_components(const Choices& choices, const bool* live, std::int32_t* label, Team& team) {
    struct Visit {
        int state, low;
        std::int64_t row, entry;
    };
    constexpr int kDone = std::numeric_limits<int>::max();
    std::vector<Visit> path;
    std::vector<int> order(as_size(choices.states), 0), open;
    int visited = 0;
    const auto enter = [&](int state) {
        const std::int64_t row = choices.first_row[state];
        path.push_back({state, order[as_size(state)] = ++visited, row, choices.first[row]});
        open.push_back(state);
        if (visited % 1024 == 0) team.poll();
    };
    for (int root = 0; root < choices.states; ++root) {
        if (order[as_size(root)] == 0) enter(root);
        while (!path.empty()) {
            Visit& at = path.back();
            if (at.row == choices.first_row[at.state + 1]) {
                const Visit left = at;
                path.pop_back();
                if (!path.empty()) path.back().low = std::min(path.back().low, left.low);
                while (left.low == order[as_size(left.state)]) {
                    label[open.back()] = left.state;
                    order[as_size(open.back())] = kDone;
                    open.pop_back();
                }
            } else if (!live[at.row] || at.entry == choices.first[at.row + 1]) {
                at.entry = choices.first[++at.row];
            } else if (const int next = choices.successor[at.entry++]; order[as_size(next)] == 0) {
                enter(next);
            } else {
                at.low = std::min(at.low, order[as_size(next)]);
            }
        }
    }
}

// Calls visit(state, row) for each live row with a successor for which `holds(state, successor)`.
template <class Holds, class Visit>
void for_rows_with(const Choices& choices, const bool* live, Holds holds, Visit visit) {
    for (int state = 0; state < choices.states; ++state) {
        for (auto row = choices.first_row[state]; row < choices.first_row[state + 1]; ++row) {
            if (live[row] && std::any_of(choices.successor + choices.first[row],
                                         choices.successor + choices.first[row + 1],
                                         [&](int next) { return holds(state, next); })) {
                visit(row);
            }
        }
    }
}

}  // namespace

void drop_dead_ends(const Choices& choices, bool* live, Team& team) {
    RowPruner(choices, live, team).spread();
}

void find_loops(const Choices& choices, bool* live, std::int32_t* loop, Team& team) {
    // A row that only stays put is in a loop whatever else is. Set aside, it does not hold up the
    // spread, which would otherwise take one search of the graph for each state of a corridor.
    std::vector<std::int64_t> waits;
    for (int state = 0; state < choices.states; ++state) {
        for (auto row = choices.first_row[state]; row < choices.first_row[state + 1]; ++row) {
            if (live[row] && std::all_of(choices.successor + choices.first[row],
                                         choices.successor + choices.first[row + 1],
                                         [&](int next) { return next == state; })) {
                waits.push_back(row), live[row] = false;
            }
        }
    }
    RowPruner pruner(choices, live, team);
    bool dropped = true;
    const auto drop = [&](std::int64_t row) { pruner.drop(row), dropped = true; };
    for_rows_with(choices, live, [&](int, int next) { return next == choices.states; }, drop);
    while (dropped) {
        dropped = false;
        pruner.spread();
        label_components(choices, live, loop, team);
        for_rows_with(
            choices, live, [&](int at, int next) { return loop[next] != loop[at]; }, drop);
        team.poll();
    }
    for (const std::int64_t row : waits) live[row] = true;
    for (int state = 0; state < choices.states; ++state) {
        bool* const end = live + choices.first_row[state + 1];
        if (std::find(live + choices.first_row[state], end, true) == end) loop[state] = -1;
    }
}

}  // namespace bu
