#pragma once

#include "infinite_horizon/sparse_mdp.hpp"

namespace bu {

// The best discounted values are within `error` of values + offset, and those of the rows in
// `policy` are too. Where nothing ends, the offset holds what all states have in common.
struct ErrorBound {
    double offset, error;
};

// Policy iteration, until Bellman's residuals lie within `aim` of one number, or of 0 if a row can
// end, or until rounding stops them. `inexactness` is what fill_mean_rewards returned.
// It fills `values`, (states + 1,), and `policy`, (states,).
ErrorBound solve_discounted(const SparseMdp& mdp, double discount, double aim, double inexactness,
                            double* values, std::int64_t* policy, Team& team);

}  // namespace bu
