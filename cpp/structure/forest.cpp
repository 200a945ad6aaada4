#include "structure/forest.hpp"

#include <algorithm>
#include <cmath>

namespace bu::structure {
namespace {

// Calls take(value, chance) for each tree's offsets. A value may come more than once.
template <class Take>
void predict(const Forest& forest, const Situations& situations, std::size_t row,
             std::vector<double>& room, Take take) {
    const double share = 1.0 / static_cast<double>(forest.trees.size());
    for (const Tree& tree : forest.trees) {
        const Tree::Node& leaf = tree.nodes[tree.leaf(situations, row)];
        const int anchor = situations.anchor(leaf.anchor, row);
        const std::vector<double>& chances = leaf.law.at(situations, row, room);
        for (std::size_t k = 0; k < chances.size(); ++k) {
            take(std::clamp(anchor + leaf.law.offsets[k], 0, forest.size - 1), share * chances[k]);
        }
    }
}

// Fearnhead and Clifford's resampling of the branches from `first` on: those above a level stay as
// they are, and the rest are sampled systematically and given that level as their chance.
void thin(Branches& out, std::size_t first, std::size_t most, double uniform) {
    const std::size_t end = out.chance.size();
    if (end - first <= most) return;
    double level = HUGE_VAL;
    for (;;) {
        double small = 0;
        std::size_t large = 0;
        for (std::size_t i = first; i < end; ++i) {
            large += out.chance[i] > level;
            small += out.chance[i] > level ? 0 : out.chance[i];
        }
        if (large >= most || !(small / static_cast<double>(most - large) < level)) break;
        level = small / static_cast<double>(most - large);
    }
    std::size_t kept = first;
    double due = (0.001 + 0.998 * uniform) * level;  // clear of both ends, despite rounding
    for (std::size_t i = first; i < end; ++i) {
        if (out.chance[i] <= level) {
            if ((due -= out.chance[i]) > 0) continue;
            due += level;
        }
        out.row[kept] = out.row[i];
        out.value[kept] = out.value[i];
        out.chance[kept++] = std::max(out.chance[i], level);
    }
    out.row.resize(kept), out.value.resize(kept), out.chance.resize(kept);
}

}  // namespace

std::vector<double> Forest::chances(const Situations& situations, const std::int32_t* next) const {
    std::vector<double> found(situations.rows, 0), room;
    for (std::size_t row = 0; row < situations.rows; ++row) {
        predict(*this, situations, row, room,
                [&](int value, double chance) { found[row] += value == next[row] ? chance : 0; });
    }
    return found;
}

Branches Forest::branch(const Situations& situations, const std::int32_t* group,
                        const double* chance, std::size_t most, bool keep_rows, Team& team) const {
    Branches out;
    std::vector<double> law(static_cast<std::size_t>(size), 0), room;
    const Key key(situations.features);
    for (std::size_t first = 0, end = 0; first < situations.rows; first = end) {
        if (group[first] % 256 == 0) team.poll();
        while (end < situations.rows && group[end] == group[first]) ++end;
        const std::size_t group_start = out.chance.size();
        for (std::size_t row = first; row < end; ++row) {
            const std::size_t row_start = out.chance.size();
            int low = size, high = -1;
            predict(*this, situations, row, room, [&](int value, double share) {
                law[static_cast<std::size_t>(value)] += share;
                low = std::min(low, value), high = std::max(high, value);
            });
            for (int value = low; value <= high; ++value) {
                double& share = law[static_cast<std::size_t>(value)];
                if (share == 0) continue;
                out.row.push_back(static_cast<std::int32_t>(row));
                out.value.push_back(value);
                out.chance.push_back(chance[row] * share);
                share = 0;
            }
            if (keep_rows) {
                const std::size_t each = std::max(most / (end - first), std::size_t{1});
                thin(out, row_start, each, (key / row).uniform());
            }
        }
        if (!keep_rows) thin(out, group_start, most, (key / first).uniform());
    }
    return out;
}

}  // namespace bu::structure
