#include "bayesian_trees/forest.hpp"
#include "bindings/common.hpp"

namespace bu::bayesian_trees {
namespace {

using Features = Array<std::uint8_t>;
using Places = Array<std::int32_t>;

struct BoundForest {
    Forest forest;
    std::size_t features, anchors;
};

Inputs inputs_of(const Features& features, const Places& anchors) {
    const auto size = [](py::ssize_t count) { return static_cast<std::size_t>(count); };
    if (features.shape(1) != anchors.shape(1) || anchors.shape(0) == 0) {
        throw std::logic_error("features and anchors must be columns of one length");
    }
    return {size(anchors.shape(1)), size(features.shape(0)), size(anchors.shape(0)),
            features.data(), anchors.data()};
}

Inputs inputs_for(const BoundForest& self, const Features& features, const Places& anchors) {
    const Inputs given = inputs_of(features, anchors);
    if (given.features != self.features || given.anchors != self.anchors) {
        throw std::logic_error("the forest was grown on other columns");
    }
    return given;
}

// `columns` holds the centres and the deviations.
NormalMixture blend_of(const Array<double>& columns, double share, std::size_t rows) {
    require_size("blend", columns, 2 * rows);
    return {columns.data(), columns.data() + rows, share};
}

BoundForest grow_forest(const Features& features, const Places& anchors, const Places& next,
                        const Array<double>& weight, int size, const Array<double>& tree_costs) {
    const Examples examples{inputs_of(features, anchors), next.data(), weight.data(), size};
    require_size("next", next, examples.rows);
    require_size("weight", weight, examples.rows);
    const std::vector<double> costs = to_vector(tree_costs);
    BoundForest grown{{{}, size}, examples.features, examples.anchors};
    without_gil(1, [&](Team& team) {
        for (std::size_t i = 0; i + 1 < costs.size(); i += 2) {
            const Key key(grown.forest.trees.size());
            grown.forest.trees.push_back(grow_tree(examples, {costs[i], costs[i + 1]}, key, team));
        }
    });
    return grown;
}

Array<double> forest_probabilities(const BoundForest& self, const Features& features,
                                   const Places& anchors, const Array<double>& columns,
                                   double share, const Places& next) {
    const Inputs inputs = inputs_for(self, features, anchors);
    require_size("next", next, inputs.rows);
    const NormalMixture blend = blend_of(columns, share, inputs.rows);
    return to_array(self.forest.probabilities(inputs, blend, next.data()));
}

py::tuple forest_branch(const BoundForest& self, const Features& features, const Places& anchors,
                        const Array<double>& columns, double share, const Places& group,
                        const Array<double>& probability, std::size_t most,
                        const Array<double>& uniforms) {
    const Inputs inputs = inputs_for(self, features, anchors);
    const NormalMixture blend = blend_of(columns, share, inputs.rows);
    require_size("group", group, inputs.rows);
    require_size("chance", probability, inputs.rows);
    require_size("uniforms", uniforms, inputs.rows);
    const Branches out = without_gil(1, [&](Team& team) {
        return self.forest.branch(inputs, blend, group.data(), probability.data(), most,
                                  uniforms.data(), team);
    });
    return py::make_tuple(to_array(out.row), to_array(out.value), to_array(out.probability));
}

// The anchor of each leaf of the first tree.
Places leaf_anchors(const BoundForest& self) {
    std::vector<std::int32_t> anchors;
    for (const Tree::Node& node : self.forest.trees.at(0).nodes) {
        if (node.feature < 0) anchors.push_back(static_cast<std::int32_t>(node.anchor));
    }
    return to_array(anchors);
}

Features features_read(const BoundForest& self, std::size_t tree) {
    return to_array(self.forest.trees.at(tree).features_read(self.features));
}

}  // namespace
}  // namespace bu::bayesian_trees

void bu::bind_bayesian_trees(py::module_& module) {
    using namespace bayesian_trees;
    using namespace py::literals;
    py::class_<BoundForest>(module, "Forest")
        .def(py::init(&grow_forest), "features"_a, "anchors"_a, "next"_a, "weight"_a, "size"_a,
             "tree_costs"_a)
        .def("evidence", [](const BoundForest& self) { return self.forest.trees.at(0).evidence; })
        .def("leaf_anchors", &leaf_anchors)
        .def("features_read", &features_read, "tree"_a)
        .def("chances", &forest_probabilities, "features"_a, "anchors"_a, "blend"_a, "share"_a,
             "next"_a)
        .def("branch", &forest_branch, "features"_a, "anchors"_a, "blend"_a, "share"_a, "group"_a,
             "chance"_a, "most"_a, "uniforms"_a);
}
