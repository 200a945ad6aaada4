#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "engine/evidence.hpp"
#include "support/numbers.hpp"

namespace bu {

constexpr float kFewVisits = 12;  // with fewer, the fitted quantile takes a second step

// The same atom of 16 pairs. Rewards are (reward - greatest reward) / scale, or 0 when known.
struct alignas(64) AtomRow {
    float weight[kBlockLanes];
    float reward[kBlockLanes];
    std::int32_t next[kBlockLanes];  // a slot of the value array
};

// 16 pairs with about as many atoms. A pair with fewer is padded by atoms of weight 0, and the
// lanes past `lanes` repeat the last pair.
struct alignas(64) Block {
    std::int32_t pair[kBlockLanes];      // PairEvidence::index
    std::int32_t position[kBlockLanes];  // in the tile's Q
    float weight[kBlockLanes];           // of all the atoms
    float successes[kBlockLanes];
    float failures[kBlockLanes];
    float least_reward[kBlockLanes];  // of the continuing ones seen, scaled as in AtomRow
    int first_row, width, lanes;
};

struct RewardsSeen {
    double greatest = -kInfinity;
    double spread = 0;  // the widest of the continuing rewards of one pair

    void include(RewardsSeen other) {
        *this = {std::max(greatest, other.greatest), std::max(spread, other.spread)};
    }
};

// Of the pairs whose rewards span half the reward range or more: their visits, and how many of
// those paid in the upper half of that span. Both are whole numbers, so their sums are exact.
struct Prizes {
    double tries = 0, won = 0;

    void add(Prizes other, double sign) { tries += sign * other.tries, won += sign * other.won; }
};

// The pairs of one tile of states that have evidence, in one layer.
class PackedTile {
  public:
    std::vector<Block> blocks;  // from the narrowest to the widest
    Buffer<AtomRow> rows;
    int first_state = 0;
    std::vector<double> state_visits;  // seen weight, from `first_state` on; empty without pairs
    int states_seen = 0;
    bool has_termination = false;  // among the outcomes seen
    std::vector<int> end_states;   // where those led
    RewardsSeen rewards;
    Prizes prizes;

    int pairs() const { return static_cast<int>(places_.size()); }

    void pack(const std::vector<PairEvidence>& pairs, const Task& task);

    // Rewrites one pair. It fails if the pair now belongs elsewhere in the order.
    bool update(const PairEvidence& pair, const Task& task);

  private:
    struct Place {
        int index;
        int slot;  // block * kBlockLanes + lane
        std::uint64_t rank;
        double seen_weight;
        RewardsSeen rewards;
        Prizes prizes;
    };

    void write(const PairEvidence& pair, Place& place, const Task& task);
    void write_lane(const PairEvidence& pair, const Block& block, int lane, const Task& task);

    std::vector<Place> places_;  // in the order of their index
};

// Evidence in single precision, laid out for vector lanes. The layout depends on the evidence
// alone and not on its history, so a loaded agent computes just what the saved one would have.
class Packed {
  public:
    explicit Packed(const Task& task);

    void pack(const Evidence& evidence, Scope scope, int threads);

    // Moves from the planned evidence to the latest, where only what was seen has changed.
    void catch_up(const Evidence& evidence, int threads);

    // For pooled pseudo-counts that include the observed transitions: each state's real visits,
    // (S,) or empty for none, which the rising quantile reads. Returns their total.
    std::int64_t set_state_visits(const std::vector<double>& visits);

    const PackedTile& tile(int layer, int tile) const {
        return tiles_[task_.tile_number(layer, tile)];
    }
    int states_seen(int layer) const { return states_seen_[as_size(layer)]; }
    int pairs(int layer) const;  // that have evidence
    bool has_termination() const { return has_termination_; }

  private:
    void summarise(std::size_t tile);

    const Task& task_;
    std::vector<PackedTile> tiles_;
    std::vector<int> states_seen_;     // in each layer
    std::vector<int> states_counted_;  // each tile's part of that
    bool has_termination_ = false;
};

}  // namespace bu
