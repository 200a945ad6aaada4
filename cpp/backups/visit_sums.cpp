#include "backups/visit_sums.hpp"

#include <unordered_map>

#include "support/error.hpp"

namespace bu {

struct VisitSums::Tables {
    std::unordered_map<int, std::vector<Sum>> pairs;
    std::vector<float> surplus;
};

VisitSums::VisitSums(const Task& task, Key key, int samples, AddVisit add_visit)
    : task_(task),
      key_(key),
      samples_(samples),
      add_visit_(add_visit),
      tiles_(new Tables[task.all_tiles()]) {}

VisitSums::~VisitSums() = default;

VisitSums::Pair VisitSums::catch_up(const PlanRequest& request, int layer, int tile, int index) {
    const std::size_t number = task_.tile_number(layer, tile);
    const PairEvidence pair = request.evidence.pair(request.scope, number, index);
    if (pair.seen.empty()) return {pair.pseudo_counts.size(), {}};
    Tables& tables = tiles_[number];
    std::vector<Sum>& sums = tables.pairs[index];
    for (std::size_t atom = 0; atom < pair.seen.size(); ++atom) {
        if (atom == sums.size()) {
            const std::size_t offset = tables.surplus.size();
            if (offset > (1u << 30)) refuse("too many samples for this data");
            tables.surplus.resize(offset + as_size(samples_), 0.0f);
            sums.push_back({0, static_cast<int>(offset)});
        }
        const auto visits = static_cast<std::int64_t>(pair.seen[atom].weight);
        for (Sum& sum = sums[atom]; sum.visits < visits; ++sum.visits) {
            if (sum.visits % 64 == 63) request.team.poll();
            add_visit_(key_ / layer / index / atom / sum.visits, samples_,
                       &tables.surplus[as_size(sum.offset)]);
        }
    }
    return {pair.pseudo_counts.size(), {sums.data(), sums.size()}};
}

const float* VisitSums::surplus(int layer, int tile) const {
    return tiles_[task_.tile_number(layer, tile)].surplus.data();
}

}  // namespace bu
