#include "evaluation/worlds.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

// Bellman's backup in `Width` worlds at once. The loops over lanes are the ones to vectorise.
template <int Width>
class WorldSweep {
  public:
    using Row = std::array<double, Width>;

    WorldSweep(const Sample& sample, Conduct conduct, const Worlds& worlds, int steps, double* out,
               std::int32_t* best)
        : sample_(sample),
          conduct_(conduct),
          worlds_(worlds),
          steps_(steps),
          out_(out),
          best_(best),
          part_size_(sample.part_size(65536 / Width)),
          cells_(static_cast<std::size_t>(sample.cell_count())),
          chance_(static_cast<std::size_t>(sample.atom_count())),
          next_(chance_.size()),
          rows_(2 * as_size(sample.states + 1)) {}

    void run(Team& team) {
        for (first_ = 0; first_ < worlds_.size; first_ += Width) {
            enter();
            backward_induction(*this, sample_.horizon, team);
        }
    }

    Row* values(int step) { return &rows_[as_size(step % 2) * as_size(sample_.states + 1)]; }
    int begin(int, const Row*) const { return (sample_.states - 1) / part_size_ + 1; }

    void operator()(int step, int part, int, const Row* next, Row* values) const {
        const int first = part * part_size_, end = std::min(first + part_size_, sample_.states);
        const int lanes = step < steps_ ? std::min(Width, worlds_.size - first_) : 0;
        for (int state = first; state < end; ++state) {
            back_up(step, state, next, values[state]);
            for (int lane = 0; lane < lanes; ++lane) {
                out_[as_size(first_ + lane) * sample_.row(steps_, 0) + sample_.row(step, state)] =
                    values[state][as_size(lane)];
            }
        }
    }

  private:
    struct Cell {
        std::size_t first, end;  // its edges
        Row reward, unseen;
    };

    // Column `index` of a table with a row for each world.
    void read(const double* table, std::int64_t columns, std::int64_t index, Row& row) const {
        for (int lane = 0; lane < Width; ++lane) {
            row[as_size(lane)] = table[std::min(first_ + lane, worlds_.size - 1) * columns + index];
        }
    }

    // Takes up the worlds from `first_` on. Atoms with one next state become one edge.
    void enter() {
        std::fill(rows_.begin(), rows_.end(), Row{});
        for (int state = 0; state < sample_.states; ++state) {
            values(sample_.horizon)[state].fill(sample_.final_values[state]);
        }
        const std::int64_t atoms = sample_.atom_count(), cells = sample_.cell_count();
        std::size_t edge = 0;
        for (std::int64_t index = 0; index < cells; ++index) {
            Cell& cell = cells_[static_cast<std::size_t>(index)] = {edge, edge, {}, {}};
            const auto [first, end] = sample_.atoms(index);
            Row total{}, mass{}, weight;
            for (std::int64_t atom = first; atom < end; ++atom) {
                read(worlds_.weights ? worlds_.weights : sample_.count, worlds_.weights ? atoms : 0,
                     atom, weight);
                for (std::size_t i = 0; i < Width; ++i) {
                    weight[i] += 1e-60;  // a drawn one can underflow, and a cell must keep some
                    mass[i] += weight[i];
                    total[i] += weight[i];
                    cell.reward[i] += weight[i] * (sample_.reward[atom] - sample_.reward[first]);
                }
                if (atom + 1 < end && sample_.next[atom + 1] == sample_.next[atom]) continue;
                chance_[edge] = mass;
                next_[edge++] = sample_.next[atom];
                mass = {};
            }
            cell.end = edge;
            for (std::size_t i = 0; i < Width; ++i) {
                cell.reward[i] = sample_.reward[first] + cell.reward[i] / total[i];
            }
            for (std::size_t own = cell.first; own < edge; ++own) {
                for (std::size_t i = 0; i < Width; ++i)
                    chance_[own][i] = chance_[own][i] / total[i] * sample_.discount;
            }
            if (worlds_.unseen) read(worlds_.unseen, cells, index, cell.unseen);
        }
    }

    void back_up(int step, int state, const Row* next, Row& value) const {
        const bool greedy = conduct_.is_greedy();
        value.fill(greedy ? -kInfinity : 0);
        conduct_.for_each(sample_, step, state, [&](int action, std::int64_t cell, double share) {
            Row q;
            q.fill(worlds_.untried[step]);
            if (cell >= 0) fill_q(step, cells_[static_cast<std::size_t>(cell)], next, q);
            if (!greedy) {
                for (std::size_t i = 0; i < Width; ++i) value[i] += share * q[i];
                return;
            }
            if (best_ && q[0] > value[0]) best_[sample_.row(step, state)] = action;
            for (std::size_t i = 0; i < Width; ++i) value[i] = std::max(value[i], q[i]);
        });
    }

    void fill_q(int step, const Cell& cell, const Row* next, Row& q) const {
        Row sum = cell.reward;
        for (std::size_t edge = cell.first; edge < cell.end; ++edge) {
            const Row &chance = chance_[edge], &after = next[next_[edge]];
            for (std::size_t i = 0; i < Width; ++i) sum[i] += chance[i] * after[i];
        }
        q = sum;
        if (!worlds_.unseen) return;
        const double sign = worlds_.lucky ? 1 : -1, worth = worlds_.worth[step];
        for (std::size_t i = 0; i < Width; ++i) {
            q[i] += sign * cell.unseen[i] * std::max(sign * (worth - q[i]), 0.0);
        }
    }

    const Sample& sample_;
    const Conduct conduct_;
    const Worlds& worlds_;
    const int steps_;
    double* const out_;
    std::int32_t* const best_;
    const int part_size_;
    int first_ = 0;
    std::vector<Cell> cells_;
    std::vector<Row> chance_;
    std::vector<std::int32_t> next_;
    std::vector<Row> rows_;
};

}  // namespace

void world_values(const Sample& sample, Conduct conduct, const Worlds& worlds, int steps,
                  double* values, std::int32_t* best, Team& team) {
    if (worlds.size == 1) {
        WorldSweep<1>(sample, conduct, worlds, steps, values, best).run(team);
    } else {
        WorldSweep<8>(sample, conduct, worlds, steps, values, nullptr).run(team);
    }
}

}  // namespace bu
