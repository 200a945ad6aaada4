#include "engine/packed.hpp"

#include <algorithm>

#include "support/sorting.hpp"
#include "support/team.hpp"

namespace bu {
namespace {

// Pairs go by their number of atoms. Those with few visits lie together, at alternate ends of each
// number's run, so that a vector seldom pays for their longer formula without need.
// Pairs of one atom keep their order: the sample quantile rounds them otherwise in a wider block.
std::uint64_t rank_in_tile(const PairEvidence& pair) {
    const bool few = pair.atoms() == 1 || pair.weight() < kFewVisits;
    return 2 * pair.atoms() + (few == (pair.atoms() % 2 == 1));
}

Prizes prizes_of(Span<SeenOutcome> outcomes, const Task& task) {
    double least = kInfinity, most = -kInfinity;
    for (const Outcome& outcome : outcomes) {
        least = std::min(least, outcome.reward), most = std::max(most, outcome.reward);
    }
    Prizes prizes;
    if (!(most > least) || 2 * (most - least) < task.reward.high - task.reward.low) return prizes;
    for (const Outcome& outcome : outcomes) {
        prizes.tries += outcome.weight;
        if (outcome.reward - least > most - outcome.reward) prizes.won += outcome.weight;
    }
    return prizes;
}

}  // namespace

void PackedTile::pack(const std::vector<PairEvidence>& pairs, const Task& task) {
    blocks.resize((pairs.size() + kBlockLanes - 1) / kBlockLanes);
    places_.resize(pairs.size());
    states_seen = 0;
    rewards = {};
    prizes = {};
    end_states.clear();
    state_visits.assign(pairs.empty() ? 0 : as_size(task.tiling.stride), 0);
    if (pairs.empty()) return;
    first_state = task.tiling.tile_of(pairs[0].index / task.actions) * task.tiling.stride;

    std::vector<std::uint64_t> ranks(pairs.size());
    std::transform(pairs.begin(), pairs.end(), ranks.begin(), rank_in_tile);
    const std::vector<std::size_t> order = stable_order(ranks);
    const int size = static_cast<int>(order.size());
    int first = 0, total_rows = 0;
    for (Block& block : blocks) {
        block.lanes = std::min(kBlockLanes, size - first);
        for (int lane = 0; lane < kBlockLanes; ++lane) {
            const PairEvidence& pair = pairs[order[as_size(std::min(first + lane, size - 1))]];
            block.pair[lane] = pair.index;
            block.position[lane] =
                task.tiling.position(pair.index / task.actions, pair.index % task.actions);
            block.width = static_cast<int>(pair.atoms());
        }
        block.first_row = total_rows;
        total_rows += block.width;
        first += kBlockLanes;
    }
    rows.reserve(as_size(total_rows));
    for (int slot = 0; slot < size; ++slot) {
        const std::size_t number = order[as_size(slot)];
        places_[number] = {pairs[number].index, slot, ranks[number], 0, {}, {}};
        write(pairs[number], places_[number], task);
        for (const Outcome& outcome : pairs[number].seen) {
            if (outcome.terminated) end_states.push_back(outcome.next_state);
        }
    }
}

bool PackedTile::update(const PairEvidence& pair, const Task& task) {
    const std::size_t found = place_of(places_, pair.index);
    if (found == places_.size()) return false;
    Place& place = places_[found];
    if (place.index != pair.index || place.rank != rank_in_tile(pair)) return false;
    const RewardsSeen before = place.rewards;
    write(pair, place, task);
    // Rewards that merge move towards each other, and the tile's extremes may have been theirs.
    if ((place.rewards.greatest < before.greatest && before.greatest == rewards.greatest) ||
        (place.rewards.spread < before.spread && before.spread == rewards.spread)) {
        rewards = {};
        for (const Place& other : places_) rewards.include(other.rewards);
    }
    return true;
}

void PackedTile::write(const PairEvidence& pair, Place& place, const Task& task) {
    double seen_weight = 0, successes = 0, greatest = -kInfinity;
    for (const SeenOutcome& outcome : pair.seen) {
        greatest = std::max(greatest, outcome.reward);
        seen_weight += outcome.weight;
        successes += outcome.successes;
        has_termination |= outcome.terminated;
    }
    const auto [least, most] = continuing_rewards(pair.seen);
    place.rewards = {greatest, std::max(most - least, 0.0)};
    rewards.include(place.rewards);
    prizes.add(place.prizes, -1);
    prizes.add(place.prizes = prizes_of(pair.seen, task), 1);
    double& visits = state_visits[as_size(pair.index / task.actions - first_state)];
    states_seen += visits == 0 && seen_weight > 0;
    visits += seen_weight - place.seen_weight;
    place.seen_weight = seen_weight;

    const auto least_reward = static_cast<float>((least - task.reward.high) / task.scale);
    Block& block = blocks[as_size(place.slot / kBlockLanes)];
    const int first_lane = place.slot % kBlockLanes;
    const int end = first_lane + 1 == block.lanes ? kBlockLanes : first_lane + 1;
    for (int lane = first_lane; lane < end; ++lane) {
        block.weight[lane] = static_cast<float>(pair.pseudo_weight + seen_weight);
        block.successes[lane] = static_cast<float>(successes);
        block.failures[lane] = static_cast<float>(seen_weight - successes);
        block.least_reward[lane] = least_reward;
        write_lane(pair, block, lane, task);
    }
}

void PackedTile::write_lane(const PairEvidence& pair, const Block& block, int lane,
                            const Task& task) {
    AtomRow* const first = &rows[as_size(block.first_row)];
    AtomRow* row = first;
    const bool known = task.knows_rewards();
    const double high = task.reward.high, scale = task.scale;
    const int end_slot = task.tiling.end_slot();
    pair.for_each_atom([&](const Outcome& atom) {
        row->weight[lane] = static_cast<float>(atom.weight);
        row->reward[lane] = known ? 0 : static_cast<float>((atom.reward - high) / scale);
        row->next[lane] = atom.terminated ? end_slot : atom.next_state;
        ++row;
    });
    for (const AtomRow* const end = first + block.width; row != end; ++row) {
        row->weight[lane] = 0;
        row->reward[lane] = first->reward[lane];
        row->next[lane] = first->next[lane];
    }
}

Packed::Packed(const Task& task)
    : task_(task),
      tiles_(task.all_tiles()),
      states_seen_(as_size(task.layers()), 0),
      states_counted_(tiles_.size(), 0) {}

// These teams have no host, since half of the work would match no plan.
void Packed::pack(const Evidence& evidence, Scope scope, int threads) {
    Team(threads).for_each(static_cast<int>(tiles_.size()), [&](int tile, int) {
        tiles_[as_size(tile)].pack(evidence.pairs(scope, as_size(tile)), task_);
    });
    for (std::size_t tile = 0; tile < tiles_.size(); ++tile) summarise(tile);
}

void Packed::catch_up(const Evidence& evidence, int threads) {
    const std::vector<std::size_t>& changed = evidence.changed_tiles();
    Team(threads).for_each(static_cast<int>(changed.size()), [&](int part, int) {
        const std::size_t number = changed[as_size(part)];
        PackedTile& tile = tiles_[number];
        for (const int index : evidence.changed_pairs(number)) {
            if (tile.update(evidence.pair(Scope::latest, number, index), task_)) continue;
            return tile.pack(evidence.pairs(Scope::latest, number), task_);
        }
    });
    for (const std::size_t tile : changed) summarise(tile);
}

std::int64_t Packed::set_state_visits(const std::vector<double>& visits) {
    double total = 0;
    for (int state = 0; as_size(state) < visits.size(); ++state) {
        const double count = visits[as_size(state)];
        total += count;
        states_seen_[0] += count > 0;
        PackedTile& tile = tiles_[as_size(task_.tiling.tile_of(state))];
        if (tile.pairs() > 0) tile.state_visits[as_size(state - tile.first_state)] = count;
    }
    return static_cast<std::int64_t>(total);
}

int Packed::pairs(int layer) const {
    int total = 0;
    for (int number = 0; number < task_.tiling.tiles; ++number)
        total += tile(layer, number).pairs();
    return total;
}

void Packed::summarise(std::size_t tile) {
    states_seen_[as_size(task_.layer_of_tile(tile))] +=
        tiles_[tile].states_seen - states_counted_[tile];
    states_counted_[tile] = tiles_[tile].states_seen;
    has_termination_ |= tiles_[tile].has_termination;
}

}  // namespace bu
