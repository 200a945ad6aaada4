#include "evaluation/model_draws.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "engine/induction.hpp"

namespace bu {
namespace {

// Bellman's backup in `Width` drawn models at once. The loops over lanes are the ones to vectorise.
template <int Width>
class DrawSweep {
  public:
    using Row = std::array<double, Width>;

    DrawSweep(const Sample& sample, PolicyTable table, const ModelDraws& draws, int steps,
              double* out, std::int32_t* best)
        : sample_(sample),
          table_(table),
          draws_(draws),
          steps_(steps),
          out_(out),
          best_(best),
          part_size_(sample.part_size(65536 / Width)),
          pairs_(static_cast<std::size_t>(sample.pair_count())),
          chance_(static_cast<std::size_t>(sample.atom_count())),
          next_(chance_.size()),
          rows_(2 * as_size(sample.states + 1)) {}

    void run(Team& team) {
        for (first_ = 0; first_ < draws_.size; first_ += Width) {
            enter();
            backward_induction(*this, sample_.horizon, team);
        }
    }

    Row* values(int step) { return &rows_[as_size(step % 2) * as_size(sample_.states + 1)]; }
    int begin(int, const Row*) const { return (sample_.states - 1) / part_size_ + 1; }

    void operator()(int step, int part, int, const Row* next, Row* values) const {
        const int first = part * part_size_, end = std::min(first + part_size_, sample_.states);
        const int lanes = step < steps_ ? std::min(Width, draws_.size - first_) : 0;
        for (int state = first; state < end; ++state) {
            back_up(step, state, next, values[state]);
            for (int lane = 0; lane < lanes; ++lane) {
                out_[as_size(first_ + lane) * sample_.row(steps_, 0) + sample_.row(step, state)] =
                    values[state][as_size(lane)];
            }
        }
    }

  private:
    struct Pair {
        std::size_t first, end;  // its edges
        Row reward, unseen;
    };

    // Column `index` of a table with a row for each draw.
    void read(const double* table, std::int64_t columns, std::int64_t index, Row& row) const {
        for (int lane = 0; lane < Width; ++lane) {
            row[as_size(lane)] = table[std::min(first_ + lane, draws_.size - 1) * columns + index];
        }
    }

    // Takes up the draws from `first_` on. Atoms with one next state become one edge.
    void enter() {
        std::fill(rows_.begin(), rows_.end(), Row{});
        for (int state = 0; state < sample_.states; ++state) {
            values(sample_.horizon)[state].fill(sample_.final_values[state]);
        }
        const std::int64_t atoms = sample_.atom_count(), pairs = sample_.pair_count();
        std::size_t edge = 0;
        for (std::int64_t index = 0; index < pairs; ++index) {
            Pair& pair = pairs_[static_cast<std::size_t>(index)] = {edge, edge, {}, {}};
            const auto [first, end] = sample_.atoms(index);
            Row total{}, mass{}, weight;
            for (std::int64_t atom = first; atom < end; ++atom) {
                read(draws_.weights ? draws_.weights : sample_.count, draws_.weights ? atoms : 0,
                     atom, weight);
                for (std::size_t i = 0; i < Width; ++i) {
                    weight[i] += 1e-60;  // a drawn one can underflow, and a pair must keep some
                    mass[i] += weight[i];
                    total[i] += weight[i];
                    pair.reward[i] += weight[i] * (sample_.reward[atom] - sample_.reward[first]);
                }
                if (atom + 1 < end && sample_.next[atom + 1] == sample_.next[atom]) continue;
                chance_[edge] = mass;
                next_[edge++] = sample_.next[atom];
                mass = {};
            }
            pair.end = edge;
            for (std::size_t i = 0; i < Width; ++i) {
                pair.reward[i] = sample_.reward[first] + pair.reward[i] / total[i];
            }
            for (std::size_t own = pair.first; own < edge; ++own) {
                for (std::size_t i = 0; i < Width; ++i)
                    chance_[own][i] = chance_[own][i] / total[i] * sample_.discount;
            }
            if (draws_.unseen) read(draws_.unseen, pairs, index, pair.unseen);
        }
    }

    void back_up(int step, int state, const Row* next, Row& value) const {
        const bool greedy = table_.is_greedy();
        value.fill(greedy ? -kInfinity : 0);
        table_.for_each(sample_, step, state, [&](int action, std::int64_t pair, double share) {
            Row q;
            q.fill(draws_.untried[step]);
            if (pair >= 0) fill_q(step, pairs_[static_cast<std::size_t>(pair)], next, q);
            if (!greedy) {
                for (std::size_t i = 0; i < Width; ++i) value[i] += share * q[i];
                return;
            }
            if (best_ && q[0] > value[0]) best_[sample_.row(step, state)] = action;
            for (std::size_t i = 0; i < Width; ++i) value[i] = std::max(value[i], q[i]);
        });
    }

    void fill_q(int step, const Pair& pair, const Row* next, Row& q) const {
        Row sum = pair.reward;
        for (std::size_t edge = pair.first; edge < pair.end; ++edge) {
            const Row &chance = chance_[edge], &after = next[next_[edge]];
            for (std::size_t i = 0; i < Width; ++i) sum[i] += chance[i] * after[i];
        }
        q = sum;
        if (!draws_.unseen) return;
        const double sign = draws_.raises ? 1 : -1, target = draws_.target[step];
        for (std::size_t i = 0; i < Width; ++i) {
            q[i] += sign * pair.unseen[i] * std::max(sign * (target - q[i]), 0.0);
        }
    }

    const Sample& sample_;
    const PolicyTable table_;
    const ModelDraws& draws_;
    const int steps_;
    double* const out_;
    std::int32_t* const best_;
    const int part_size_;
    int first_ = 0;
    std::vector<Pair> pairs_;
    std::vector<Row> chance_;
    std::vector<std::int32_t> next_;
    std::vector<Row> rows_;
};

}  // namespace

void draw_values(const Sample& sample, PolicyTable table, const ModelDraws& draws, int steps,
                 double* values, std::int32_t* best, Team& team) {
    if (draws.size == 1) {
        DrawSweep<1>(sample, table, draws, steps, values, best).run(team);
    } else {
        DrawSweep<8>(sample, table, draws, steps, values, nullptr).run(team);
    }
}

}  // namespace bu
