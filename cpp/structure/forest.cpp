#include "structure/forest.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

namespace bu::structure {
namespace {

constexpr double kNormalReach = 2.7;  // deviations. The tails beyond go to the outermost values
constexpr int kMostAtoms = 24;
constexpr double kRootHalf = 0.7071067811865476;

// One row's predictive distribution, in a buffer that serves every row.
class Law {
  public:
    // A normal distribution that spans more than `most_atoms` values is gathered on that many.
    Law(const Forest& forest, const Inputs& inputs, int most_atoms = INT_MAX)
        : forest_(forest),
          inputs_(inputs),
          most_atoms_(most_atoms),
          chances_(static_cast<std::size_t>(forest.size)) {}

    void predict(std::size_t row, const NormalMixture& blend) {
        predict(row);
        if (blend.share > 0) add_normal(blend.centre[row], blend.deviation[row], blend.share);
    }

    void predict(std::size_t row) {
        for (int value = low; value <= high; ++value) (*this)[value] = 0;
        low = forest_.size, high = -1;
        const double share = 1.0 / static_cast<double>(forest_.trees.size());
        for (const Tree& tree : forest_.trees) {
            const Tree::Node& leaf = tree.nodes[tree.leaf(inputs_, row)];
            const int anchor = inputs_.anchor(leaf.anchor, row);
            const std::vector<double>& chances = leaf.law.at(inputs_, row, room_);
            for (std::size_t k = 0; k < chances.size(); ++k) {
                const int value = std::clamp(anchor + leaf.law.offsets[k], 0, forest_.size - 1);
                (*this)[value] += share * chances[k];
                low = std::min(low, value), high = std::max(high, value);
            }
        }
    }

    double& operator[](int value) { return chances_[static_cast<std::size_t>(value)]; }

    int low = 0, high = -1;

  private:
    void add_normal(double centre, double deviation, double share) {
        const auto nearest = [&](double place) {  // fmax also takes care of NaN
            return static_cast<int>(std::fmin(std::fmax(place + 0.5, 0), forest_.size - 1));
        };
        const double reach = kNormalReach * std::abs(deviation);
        const int first = nearest(centre - reach), last = std::max(nearest(centre + reach), first);
        for (int value = low; value <= high; ++value) (*this)[value] *= 1 - share;
        const int stride = (last - first) / most_atoms_ + 1;
        double below = 0;
        for (int from = first; from <= last; from += stride) {
            const int to = std::min(from + stride - 1, last);
            const double up_to =
                to == last ? 1 : std::erfc((centre - to - 0.5) / deviation * kRootHalf) / 2;
            const bool at_end = from == 0 || to == forest_.size - 1;
            (*this)[!at_end     ? (from + to + from % 2) / 2
                    : from == 0 ? from
                                : to] += share * (up_to - below);
            below = up_to;
        }
        low = std::min(low, first), high = std::max(high, last);
    }

    const Forest& forest_;
    const Inputs& inputs_;
    int most_atoms_;
    std::vector<double> chances_, room_;
};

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
    double due = (1e-9 + (1 - 2e-9) * uniform) * level;  // clear of both ends, despite rounding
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

std::vector<double> Forest::chances(const Inputs& inputs, const NormalMixture& blend,
                                    const std::int32_t* next) const {
    std::vector<double> found(inputs.rows, 0);
    Law law(*this, inputs);
    for (std::size_t row = 0; row < inputs.rows; ++row) {
        law.predict(row, blend);
        if (law.low <= next[row] && next[row] <= law.high) found[row] = law[next[row]];
    }
    return found;
}

Branches Forest::branch(const Inputs& inputs, const NormalMixture& blend, const std::int32_t* group,
                        const double* chance, std::size_t most, const double* uniforms,
                        Team& team) const {
    Branches out;
    Law law(*this, inputs, most > 1 ? kMostAtoms : INT_MAX);
    for (std::size_t first = 0, end = 0; first < inputs.rows; first = end) {
        if (group[first] % 256 == 0) team.poll();
        while (end < inputs.rows && group[end] == group[first]) ++end;
        const std::size_t group_start = out.chance.size();
        for (std::size_t row = first; row < end; ++row) {
            law.predict(row, blend);
            for (int value = law.low; value <= law.high; ++value) {
                if (law[value] == 0) continue;
                out.row.push_back(static_cast<std::int32_t>(row));
                out.value.push_back(value);
                out.chance.push_back(chance[row] * law[value]);
            }
        }
        thin(out, group_start, most, uniforms[first]);
    }
    return out;
}

}  // namespace bu::structure
