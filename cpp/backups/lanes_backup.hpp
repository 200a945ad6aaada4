#pragma once

#include "backups/rule.hpp"

namespace bu::BU_ISA {

// Applies a rule to a tile, a vector of cells at a time. Values are kept as (V - U) / scale.
template <class CellRule>
class LanesBackup {
  public:
    using Real = float;

    LanesBackup(const Task& task, const Recipe& recipe, Key key)
        : task_(task),
          tiling_(task.tiling),
          rule_(task, recipe, key),
          notes_(wide(tiling_.tiles)),
          stage_{nullptr, 0, 0, key, {}, 0, 0, scaled(task.reward.high - task.reward.low)} {
        if (task.knows_rewards()) lay_out_known_rewards();
    }

    void begin_plan(const PlanRequest& request) {
        stage_.request = &request;
        rule_.begin_plan(request);
    }

    void begin_step(int step, float* next) {
        const double pseudo = task_.pseudo_target(step, rule_.pseudo_reward, [&] {
            return task_.upper(step + 1) + task_.scale * greatest(next, task_.states);
        });
        const double known = task_.knows_rewards() ? task_.reward.high : 0;
        next[tiling_.end_slot()] = scaled(-task_.upper(step + 1));
        stage_.step = step;
        stage_.next = {next, tiling_.end_slot() + 1};
        stage_.shift = scaled(task_.reward.high - known + task_.upper(step + 1) - pseudo);
        stage_.span = scaled(task_.upper(step) - task_.lower(step));
        lift_ = scaled(pseudo + known - task_.upper(step));
        ceiling_ = scaled(task_.ceiling(step, rule_.pseudo_reward) - task_.upper(step));

        new_layer_ = task_.stage_dependent || step + 1 == task_.horizon;
        if (!new_layer_) return;
        stage_.layer = task_.layer(step);
        stage_.key = stage_.request->key / Purpose::weights / stage_.layer;
        reserve_notes();
        rule_.begin_layer(stage_);
    }

    void operator()(int tile, float* q) {
        [[maybe_unused]] const FlushSubnormals flush;
        const Stage stage = stage_;  // a copy, which stores into Q cannot alias
        Floats* const notes = reinterpret_cast<Floats*>(notes_[wide(tile)].data());
        back_up_tried(stage, tile, q, back_up_untried(stage, tile, q, notes));
        finish(tile, q);
    }

    double natural(float q) const { return task_.upper(stage_.step) + task_.scale * q; }

  private:
    float scaled(double value) const { return static_cast<float>(value / task_.scale); }

    BU_INLINE Floats* back_up_untried(const Stage& stage, int tile, float* q, Floats* notes) const {
        const int stride = tiling_.stride, actions = task_.actions;
        const bool prepare = new_layer_;
        for (int action = 0; action < actions; ++action) {
            for (int i = 0; i < stride; i += kLanes, notes += rule_.untried_notes()) {
                const Ints names = (lane_numbers() + (tile * stride + i)) * actions + action;
                if (prepare) rule_.prepare_untried(stage, names, notes);
                store(q + action * stride + i, rule_.untried(stage, names, notes));
            }
        }
        return notes;
    }

    template <int kPass = 0>
    BU_INLINE void back_up_tried(const Stage& stage, int number, float* q, Floats* first_notes) {
        const Tile& tile = stage.request->counts.tile(stage.layer, number);
        const AtomRow* const rows = tile.packed.rows.data();
        const bool prepare = kPass == 0 && new_layer_;
        Buffer<float> room(prepare ? scratch_size(tile) : 0);
        Floats* notes = first_notes;
        Floats* const scratch = reinterpret_cast<Floats*>(room.data());
        for (const Block& block : tile.packed.blocks) {
            const std::size_t size = rule_.notes(block.width);
            for (int lane = 0; lane < block.lanes; lane += kLanes, notes += size) {
                const Cells cells{tile, number, block, rows + block.first_row,
                                  lane, q,      notes, scratch};
                if (prepare) rule_.prepare(stage, cells);
                if constexpr (kPass < CellRule::kDrafts) {
                    rule_.draft(kPass, stage, cells);
                } else {
                    scatter(q, block.position + lane, rule_(stage, cells));
                }
                if (size > 4096) stage.request->team.poll();
            }
        }
        if constexpr (kPass < CellRule::kDrafts)
            back_up_tried<kPass + 1>(stage, number, q, first_notes);
    }

    // Adds any known rewards, and moves Q from the rule's origin to the values' one.
    BU_INLINE void finish(int tile, float* q) const {
        const int cells = tiling_.cells();
        if (task_.knows_rewards()) {
            const float* const known =
                known_tile(task_.reward_layers() > 1 ? stage_.step : 0, tile);
            for (int i = 0; i < cells; i += kLanes) store(q + i, load(q + i) + load(known + i));
        }
        const Floats lift = splat(lift_), ceiling = splat(ceiling_);
        for (int i = 0; i < cells; i += kLanes) store(q + i, min(load(q + i) + lift, ceiling));
    }

    std::size_t notes_size(int tile) const {
        std::size_t vectors = rule_.untried_notes() * wide(tiling_.cells() / kLanes);
        for (const Block& block : stage_.request->counts.tile(stage_.layer, tile).packed.blocks) {
            vectors += rule_.notes(block.width) * wide((block.lanes + kLanes - 1) / kLanes);
        }
        return vectors * kLanes;
    }

    // The last block is the widest.
    std::size_t scratch_size(const Tile& tile) const {
        const std::vector<Block>& blocks = tile.packed.blocks;
        return blocks.empty() ? 0 : rule_.scratch(blocks.back().width) * kLanes;
    }

    void reserve_notes() {
        std::size_t total = 0, scratch = 0;
        for (int tile = 0; tile < tiling_.tiles; ++tile) {
            total += notes_size(tile);
            scratch =
                std::max(scratch, scratch_size(stage_.request->counts.tile(stage_.layer, tile)));
        }
        total += scratch * wide(std::min(stage_.request->team.threads(), tiling_.tiles));
        if (total > allowed_) {
            stage_.request->team.require_memory(1.25 * sizeof(float) *
                                                static_cast<double>(total - allowed_));
            allowed_ = total + total / 4;
        }
        for (int tile = 0; tile < tiling_.tiles; ++tile)
            notes_[wide(tile)].reserve(notes_size(tile));
    }

    float* known_tile(int layer, int tile) const {
        return known_.data() +
               (wide(layer) * wide(tiling_.tiles) + wide(tile)) * wide(tiling_.cells());
    }

    void lay_out_known_rewards() {
        const std::size_t size =
            wide(task_.reward_layers()) * wide(tiling_.tiles) * wide(tiling_.cells());
        known_.reserve(size);
        std::fill_n(known_.data(), size, 0.0f);
        for (int layer = 0; layer < task_.reward_layers(); ++layer) {
            for (int cell = 0; wide(cell) < task_.cells(); ++cell) {
                const int state = cell / task_.actions, action = cell % task_.actions;
                known_tile(layer, tiling_.tile_of(state))[tiling_.position(state, action)] =
                    scaled(task_.known_reward(layer, cell) - task_.reward.high);
            }
        }
    }

    const Task& task_;
    const Tiling tiling_;
    CellRule rule_;
    std::vector<Buffer<float>> notes_;
    std::size_t allowed_ = 1 << 22;  // floats of notes that need no further check of memory
    Buffer<float> known_;
    Stage stage_;
    float lift_ = 0, ceiling_ = 0;
    bool new_layer_ = false;
};

}  // namespace bu::BU_ISA
