#include "bayesian_trees/tree.hpp"

#include <algorithm>
#include <cmath>

#include "bayesian_trees/tally.hpp"

namespace bu::bayesian_trees {
namespace {

using Shares = std::vector<double>;  // of each offset of one anchor
using Rows = std::vector<std::size_t>;

constexpr int kDeepest = 24;
constexpr int kMostOnCredit = 3;   // splits in a row that have not yet paid their cost
constexpr double kMostWork = 2e7;  // entries of tallies scored, which bounds a tree's time
constexpr double kFirstUse = 0.5;  // a feature's first use costs this, and the log of their number
constexpr double kUsual = 0.75;    // a probability, beside which other outcomes are rare events
constexpr double kLeastProbability = 0.01;  // of a leaf's greatest

// One node's rows as one anchor sees them. Only the offsets that occur have a place in the tally.
struct View {
    std::vector<std::size_t> offsets;  // places in the anchor's whole range
    std::vector<std::size_t> slots;    // each row's place in the tally
    std::vector<double> tally;
    Shares posterior;
    double evidence;
};

struct Split {
    Tree::Node test;
    double gain = 0, cost = 0, drawn_gain = -HUGE_VAL;
};

class Grower {
  public:
    Grower(const Examples& examples, Costs costs, Key key, Team& team)
        : data_(examples), costs_(costs), key_(key), team_(team) {}

    Tree grow() {
        Rows rows;
        for (std::size_t row = 0; row < data_.rows; ++row) {
            if (data_.weight[row] > 0) rows.push_back(row);
        }
        std::vector<Shares> priors;
        for (std::size_t anchor = 0; anchor < data_.anchors; ++anchor) {
            int low = rows.empty() ? 0 : data_.next[rows[0]] - data_.anchor(anchor, rows[0]);
            int high = low;
            for (const std::size_t row : rows) {
                const int offset = data_.next[row] - data_.anchor(anchor, row);
                low = std::min(low, offset), high = std::max(high, offset);
            }
            lowest_.push_back(low);
            const double share = 1.0 / std::max(high - low + 1, data_.size);
            priors.emplace_back(static_cast<std::size_t>(high - low + 1), share);
        }
        tree_.evidence = grow(rows, priors, 0, 0);
        return std::move(tree_);
    }

  private:
    // Appends a subtree, and returns its evidence under the priors given.
    double grow(const Rows& rows, const std::vector<Shares>& priors, int depth, int on_credit) {
        team_.poll();
        const std::size_t at = tree_.nodes.size();
        std::vector<View> views;
        std::vector<Shares> posteriors;
        std::size_t best = 0;
        for (std::size_t anchor = 0; anchor < data_.anchors; ++anchor) {
            views.push_back(view(rows, anchor, priors[anchor]));
            posteriors.push_back(views.back().posterior);
            if (views.back().evidence > views[best].evidence) best = anchor;
        }
        tree_.nodes.push_back(leaf(best, views[best]));
        const double alone = views[best].evidence;
        const bool certain = views[best].offsets.size() <= 1;
        if (certain || depth == kDeepest || on_credit > kMostOnCredit || work_ > kMostWork) {
            return alone;
        }

        const std::vector<double> costs = feature_costs(costs_.tilt);
        TiltedDistribution tilted = seen_distribution(best, views[best]);
        const double tilt_gain =
            costs.empty() ? 0 : add_terms(tilted, {data_, rows, views[best].slots}, costs);
        const auto stay_a_leaf = [&] {
            tree_.nodes.resize(at + 1);
            tree_.nodes[at].feature = -1;
            if (tilt_gain > 0) tree_.nodes[at].distribution = tilted;
            return alone + tilt_gain;
        };

        double unsplit = -HUGE_VAL;
        Split split = best_split(rows, views, feature_costs(costs_.split), key_ / at, unsplit);
        if (split.gain <= 0) return stay_a_leaf();
        views.clear();
        tree_.nodes[at].feature = split.test.feature;  // so that it is cheaper below
        Rows yes, no;
        for (const std::size_t row : rows) {
            const int given = data_.feature(static_cast<std::size_t>(split.test.feature), row);
            (split.test.passes(given) ? yes : no).push_back(row);
        }
        const int credit = split.gain > split.cost ? 0 : on_credit + 1;
        split.test.yes = tree_.nodes.size();
        double gain = grow(yes, posteriors, depth + 1, credit) - unsplit;
        split.test.no = tree_.nodes.size();
        gain += grow(no, posteriors, depth + 1, credit);
        // A rare event takes several tests to single out, each of which clears some rows of it.
        const bool clears = is_certain(split.test.yes) || is_certain(split.test.no);
        gain -= clears && has_usual_outcome(at) ? split.cost / 3 : split.cost;
        if (gain <= tilt_gain) return stay_a_leaf();
        tree_.nodes[at] = split.test;
        return alone + gain;
    }

    bool is_certain(std::size_t node) const {
        return tree_.nodes[node].distribution.offsets.size() == 1;
    }

    bool has_usual_outcome(std::size_t node) const {
        const Shares& probabilities = tree_.nodes[node].distribution.probabilities;
        return *std::max_element(probabilities.begin(), probabilities.end()) > kUsual;
    }

    std::vector<double> feature_costs(double least) const {
        const double first_use = kFirstUse + std::log(static_cast<double>(data_.features));
        std::vector<double> costs;
        for (const std::uint8_t read : tree_.features_read(data_.features)) {
            costs.push_back(least + (read ? 0 : first_use));
        }
        return costs;
    }

    TiltedDistribution seen_distribution(std::size_t anchor, const View& view) const {
        TiltedDistribution distribution;
        double total = 0;
        for (const std::size_t place : view.offsets) total += view.posterior[place] + 1e-9;
        for (const std::size_t place : view.offsets) {
            distribution.offsets.push_back(static_cast<int>(place) + lowest_[anchor]);
            distribution.probabilities.push_back((view.posterior[place] + 1e-9) / total);
        }
        return distribution;
    }

    View view(const Rows& rows, std::size_t anchor, const Shares& prior) const {
        const auto offset = [&](std::size_t row) {
            return static_cast<std::size_t>(data_.next[row] - data_.anchor(anchor, row) -
                                            lowest_[anchor]);
        };
        View view;
        std::vector<std::size_t> place(prior.size(), 0);
        for (const std::size_t row : rows) place[offset(row)] = 1;
        for (std::size_t i = 0; i < place.size(); ++i) {
            if (place[i] == 0) continue;
            place[i] = view.offsets.size();
            view.offsets.push_back(i);
        }
        const std::size_t width = view.offsets.size();
        view.tally.assign(3 * width, 0);
        double total = 0, cut = 0;
        for (const std::size_t row : rows) {
            const int next = data_.next[row];
            const bool cuts = anchor != 0 && data_.size > 2;
            const std::size_t run = !cuts ? 0 : next == 0 ? 1 : next == data_.size - 1 ? 2 : 0;
            view.slots.push_back(run * width + place[offset(row)]);
            view.tally[view.slots.back()] += data_.weight[row];
            total += data_.weight[row];
            cut += run == 0 ? 0 : data_.weight[row];
        }
        DirichletMultinomial model = model_of(view, prior);
        const DirichletMultinomial::Fit fit = model.fit(view.tally.data());
        // Ties go to a change, unless it explains the rows only by running into an end.
        view.evidence = fit.evidence + (anchor == 0 ? 0 : 0.01 - 0.02 * cut / (total + 1e-9));
        view.posterior = prior;
        for (double& share : view.posterior) share *= fit.strength / (total + fit.strength);
        for (std::size_t i = 0; i < width; ++i) {
            view.posterior[view.offsets[i]] += model.counts()[i] / (total + fit.strength);
        }
        return view;
    }

    static DirichletMultinomial model_of(const View& view, const Shares& prior) {
        Shares present;
        for (const std::size_t offset : view.offsets) present.push_back(prior[offset] + 1e-12);
        return DirichletMultinomial(std::move(present));
    }

    Tree::Node leaf(std::size_t anchor, const View& view) const {
        Tree::Node node;
        node.anchor = anchor;
        const Shares& shares = view.posterior;
        const double least = kLeastProbability * *std::max_element(shares.begin(), shares.end());
        double total = 0;
        for (std::size_t i = 0; i < shares.size(); ++i) {
            if (shares[i] < least) continue;
            node.distribution.offsets.push_back(static_cast<int>(i) + lowest_[anchor]);
            node.distribution.probabilities.push_back(shares[i]);
            total += shares[i];
        }
        for (double& probability : node.distribution.probabilities) probability /= total;
        return node;
    }

    // The children's prior is the node's posterior, so `unsplit` is scored under that too.
    Split best_split(const Rows& rows, const std::vector<View>& views,
                     const std::vector<double>& costs, Key key, double& unsplit) {
        std::vector<DirichletMultinomial> models;
        std::vector<double> whole;  // every anchor's tally, end to end
        for (const View& view : views) {
            models.push_back(model_of(view, view.posterior));
            whole.insert(whole.end(), view.tally.begin(), view.tally.end());
        }
        const std::size_t size = whole.size();
        const auto evidence = [&](const double* tally) {
            double best = -HUGE_VAL;
            for (DirichletMultinomial& model : models) {
                best = std::max(best, model.fit(tally).evidence);
                tally += 3 * model.width();
            }
            return best;
        };
        unsplit = evidence(whole.data());

        Split best;
        std::vector<double> by_value, up_to(size), rest(size);
        for (std::size_t feature = 0; feature < data_.features; ++feature) {
            const std::vector<int> values = tally_by_value(rows, views, feature, size, by_value);
            const double cost = costs[feature] + std::log(static_cast<double>(values.size()));
            const auto consider = [&](const double* part, int value, bool equality) {
                for (std::size_t i = 0; i < size; ++i) {
                    rest[i] = whole[i] - part[i] > 1e-9 * whole[i] ? whole[i] - part[i] : 0;
                }
                work_ += static_cast<double>(size) / 3;
                const double gain = evidence(part) + evidence(rest.data()) - unsplit;
                const double uniform = (key / feature / value / equality).uniform() + 1e-18;
                const double drawn_gain = gain - cost - 0.5 * std::log(-std::log(uniform));
                if (gain <= 0 || drawn_gain <= best.drawn_gain) return;
                best = {{static_cast<int>(feature), value, equality, 0, 0, 0, {}},
                        gain,
                        cost,
                        drawn_gain};
            };
            std::fill(up_to.begin(), up_to.end(), 0);
            for (std::size_t i = 0; i + 1 < values.size(); ++i) {
                const double* const own = &by_value[i * size];
                for (std::size_t j = 0; j < size; ++j) up_to[j] += own[j];
                consider(up_to.data(), (values[i] + values[i + 1] - 1) / 2, false);
                if (i > 0) consider(own, values[i], true);
            }
        }
        return best;
    }

    // Returns the feature's values in these rows, and fills `size` entries for each.
    std::vector<int> tally_by_value(const Rows& rows, const std::vector<View>& views,
                                    std::size_t feature, std::size_t size,
                                    std::vector<double>& tallies) const {
        std::size_t first[kFeatureValues] = {};
        for (const std::size_t row : rows) first[data_.feature(feature, row)] = 1;
        std::vector<int> values;
        for (int value = 0; value < kFeatureValues; ++value) {
            if (first[value] == 0) continue;
            first[value] = values.size() * size;
            values.push_back(value);
        }
        tallies.assign(values.size() * size, 0);
        double* run = tallies.data();
        for (const View& view : views) {
            for (std::size_t i = 0; i < rows.size(); ++i) {
                run[first[data_.feature(feature, rows[i])] + view.slots[i]] +=
                    data_.weight[rows[i]];
            }
            run += view.tally.size();
        }
        return values;
    }

    const Examples& data_;
    Costs costs_;
    double work_ = 0;
    Key key_;
    Team& team_;
    std::vector<int> lowest_;  // each anchor's least offset
    Tree tree_;
};

}  // namespace

std::vector<std::uint8_t> Tree::features_read(std::size_t features) const {
    std::vector<std::uint8_t> read(features, 0);
    for (const Node& node : nodes) {
        if (node.feature >= 0) read[static_cast<std::size_t>(node.feature)] = 1;
        for (const TiltedDistribution::Term& term : node.distribution.terms) read[term.feature] = 1;
    }
    return read;
}

Tree grow_tree(const Examples& examples, Costs costs, Key key, Team& team) {
    return Grower(examples, costs, key, team).grow();
}

}  // namespace bu::bayesian_trees
