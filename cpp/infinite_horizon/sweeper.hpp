#pragma once

#include <vector>

#include "infinite_horizon/sparse_mdp.hpp"
#include "support/buffer.hpp"

namespace bu {

// Repeats one policy's backup on a correction to the values. A correction needs few digits, so
// the policy is held in single precision, which halves the memory that a sweep reads.
class Sweeper {
  public:
    Sweeper(const SparseMdp& mdp, double discount);

    // Sets the row that a state follows. Threads may set different states.
    void follow(int state, std::int64_t row);

    // Adds to `values` the correction for these residuals, which lie within `radius` of `centre`,
    // until their radius is `aim`. Where nothing ends, a part common to all states is left out.
    // Returns the factor by which the last sweeps shrank the radius, each. It gives up once that
    // is above `slowest`.
    double correct(const double* residuals, double centre, double radius, double aim,
                   double slowest, double* values, Team& team);

  private:
    static constexpr std::size_t kAhead = 64;  // the lines fetched before they are needed
    using Four = float __attribute__((vector_size(16)));
    struct Line {
        Four weight;
        std::int32_t successor[4];
    };

    const SparseMdp& mdp_;
    double discount_;
    Buffer<Line> lines_;                   // one for each state, and then those of longer rows
    std::vector<std::size_t> first_more_;  // empty if no row is longer than a line
    std::vector<int> more_;
    Buffer<float> term_, next_, sum_;
};

}  // namespace bu
