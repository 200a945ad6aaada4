#include "bayesian_trees/forest.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

namespace bu::bayesian_trees {
namespace {

constexpr double kNormalReach = 2.7;  // deviations. The tails beyond go to the outermost values
constexpr int kMostAtoms = 24;
constexpr double kRootHalf = 0.7071067811865476;

// One row's predictive distribution, in a buffer that serves every row.
class Predictive {
  public:
    // A normal distribution that spans more than `most_atoms` values is gathered on that many.
    Predictive(const Forest& forest, const Inputs& inputs, int most_atoms = INT_MAX)
        : forest_(forest),
          inputs_(inputs),
          most_atoms_(most_atoms),
          probabilities_(static_cast<std::size_t>(forest.size)) {}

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
            const std::vector<double>& probabilities = leaf.distribution.at(inputs_, row, room_);
            for (std::size_t k = 0; k < probabilities.size(); ++k) {
                const int value =
                    std::clamp(anchor + leaf.distribution.offsets[k], 0, forest_.size - 1);
                (*this)[value] += share * probabilities[k];
                low = std::min(low, value), high = std::max(high, value);
            }
        }
    }

    double& operator[](int value) { return probabilities_[static_cast<std::size_t>(value)]; }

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
    std::vector<double> probabilities_, room_;
};

// Fearnhead and Clifford's resampling of the branches from `first` on: those above a level stay as
// they are, and the rest are sampled systematically and given that level as their probability.
void thin(Branches& out, std::size_t first, std::size_t most, double uniform) {
    const std::size_t end = out.probability.size();
    if (end - first <= most) return;
    double level = HUGE_VAL;
    for (;;) {
        double small = 0;
        std::size_t large = 0;
        for (std::size_t i = first; i < end; ++i) {
            large += out.probability[i] > level;
            small += out.probability[i] > level ? 0 : out.probability[i];
        }
        if (large >= most || !(small / static_cast<double>(most - large) < level)) break;
        level = small / static_cast<double>(most - large);
    }
    std::size_t kept = first;
    double due = (1e-9 + (1 - 2e-9) * uniform) * level;  // clear of both ends, despite rounding
    for (std::size_t i = first; i < end; ++i) {
        if (out.probability[i] <= level) {
            if ((due -= out.probability[i]) > 0) continue;
            due += level;
        }
        out.row[kept] = out.row[i];
        out.value[kept] = out.value[i];
        out.probability[kept++] = std::max(out.probability[i], level);
    }
    out.row.resize(kept), out.value.resize(kept), out.probability.resize(kept);
}

}  // namespace

std::vector<double> Forest::probabilities(const Inputs& inputs, const NormalMixture& blend,
                                          const std::int32_t* next) const {
    std::vector<double> found(inputs.rows, 0);
    Predictive distribution(*this, inputs);
    for (std::size_t row = 0; row < inputs.rows; ++row) {
        distribution.predict(row, blend);
        if (distribution.low <= next[row] && next[row] <= distribution.high)
            found[row] = distribution[next[row]];
    }
    return found;
}

Branches Forest::branch(const Inputs& inputs, const NormalMixture& blend, const std::int32_t* group,
                        const double* probability, std::size_t most, const double* uniforms,
                        Team& team) const {
    Branches out;
    Predictive distribution(*this, inputs, most > 1 ? kMostAtoms : INT_MAX);
    for (std::size_t first = 0, end = 0; first < inputs.rows; first = end) {
        if (group[first] % 256 == 0) team.poll();
        while (end < inputs.rows && group[end] == group[first]) ++end;
        const std::size_t group_start = out.probability.size();
        for (std::size_t row = first; row < end; ++row) {
            distribution.predict(row, blend);
            for (int value = distribution.low; value <= distribution.high; ++value) {
                if (distribution[value] == 0) continue;
                out.row.push_back(static_cast<std::int32_t>(row));
                out.value.push_back(value);
                out.probability.push_back(probability[row] * distribution[value]);
            }
        }
        thin(out, group_start, most, uniforms[first]);
    }
    return out;
}

}  // namespace bu::bayesian_trees
