#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bayesian_trees/tilt.hpp"
#include "support/key.hpp"
#include "support/team.hpp"

namespace bu::bayesian_trees {

// A decision tree for one variable. A leaf predicts an anchor plus a random offset, cut off at the
// variable's ends.
struct Tree {
    struct Node {
        int feature = -1;  // none in a leaf
        int value = 0;
        bool equality = false;  // the test is `== value`, or else `<= value`
        std::size_t yes = 0, no = 0, anchor = 0;
        TiltedDistribution distribution;

        bool passes(int given) const { return equality ? given == value : given <= value; }
    };

    std::vector<Node> nodes;
    double evidence = 0;  // log marginal likelihood, minus the cost of the splits

    // Whether each feature is tested by a node, or tilts a leaf.
    std::vector<std::uint8_t> features_read(std::size_t features) const;

    std::size_t leaf(const Inputs& inputs, std::size_t row) const {
        std::size_t at = 0;
        while (nodes[at].feature >= 0) {
            const Node& node = nodes[at];
            const int given = inputs.feature(static_cast<std::size_t>(node.feature), row);
            at = node.passes(given) ? node.yes : node.no;
        }
        return at;
    }
};

// The evidence that a split, and a term of a tilt, must add. It is more for one of many on its
// feature, and for the first on that feature.
struct Costs {
    double split, tilt;
};

// Good splits are drawn in proportion to their likelihood, so that trees of different keys differ
// where the data leaves room.
Tree grow_tree(const Examples& examples, Costs costs, Key key, Team& team);

}  // namespace bu::bayesian_trees
