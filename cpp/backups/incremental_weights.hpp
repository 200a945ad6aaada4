#pragma once

#include "backups/rule.hpp"
#include "simd/gamma.hpp"

namespace bu::BU_ISA {

// Incr-Bayes-UCBVI's weights: each visit adds one Exp(1) draw to its atom in each table, and
// nothing is redrawn. A draw is keyed by its atom and the visit's number, so the tables follow
// from the counts and need not be stored.
class IncrementalWeights {
  public:
    IncrementalWeights(const Task& task, Key key, int samples)
        : key_(key / Purpose::weights),
          samples_(samples),
          tiles_(wide(task.layers()) * wide(task.tiling.tiles)) {}

    void draw(const Stage& stage, const Cells& cells, float prior_count, Floats* weights) {
        Tables& tables = tiles_[stage.request->counts.tile_index(stage.layer, cells.tile_number)];
        const std::vector<Sum>* sums[kLanes];
        for (int i = 0; i < kLanes; ++i) sums[i] = &catch_up(stage, cells.record(i), tables);

        fill_gamma(prior_count, key_ / stage.layer, cells.names(), samples_, weights);
        for (int atom = 0; atom < cells.atoms(); ++atom) {
            weights += samples_;
            Ints offsets{};
            for (int i = 0; i < kLanes; ++i) {
                offsets[i] = wide(atom) < sums[i]->size() ? (*sums[i])[wide(atom)].offset : 0;
            }
            const Floats count = cells.count(atom);
            for (int sample = 0; sample < samples_; ++sample) {
                const Floats weight = count + gather(tables.surplus.data() + sample, offsets);
                weights[sample] = count > 0.0f ? max(weight, splat(1e-7f)) : Floats{};
            }
        }
    }

  private:
    struct Sum {
        std::int64_t visits;  // how many draws it holds
        int offset;           // of its `samples` entries in `surplus`
    };
    struct Tables {
        std::unordered_map<int, std::vector<Sum>> cells;
        std::vector<float> surplus;  // weight less count, which keeps its digits at large counts
    };

    const std::vector<Sum>& catch_up(const Stage& stage, const Cell& cell, Tables& tables) const {
        std::vector<Sum>& sums = tables.cells[cell.index];
        for (std::size_t atom = 0; atom < cell.planned.size(); ++atom) {
            if (atom == sums.size()) {
                const std::size_t offset = tables.surplus.size();
                if (offset > (1u << 30))
                    throw std::invalid_argument("too many samples for this data");
                tables.surplus.resize(offset + wide(samples_), 0.0f);
                sums.push_back({0, static_cast<int>(offset)});
            }
            for (Sum& sum = sums[atom]; sum.visits < cell.planned[atom].count; ++sum.visits) {
                if (sum.visits % 64 == 63) stage.request->team.poll();
                add_visit(key_ / stage.layer / cell.index / atom / sum.visits,
                          &tables.surplus[wide(sum.offset)]);
            }
        }
        return sums;
    }

    void add_visit(Key key, float* surplus) const {
        for (int first = 0; first < samples_; first += kLanes) {
            const Floats draws = Stream(key, lane_numbers() + first).exponential() - 1.0f;
            for (int i = 0; i < std::min(kLanes, samples_ - first); ++i)
                surplus[first + i] += draws[i];
        }
    }

    Key key_;
    int samples_;
    std::vector<Tables> tiles_;
};

}  // namespace bu::BU_ISA
