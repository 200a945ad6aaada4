#pragma once

#include <cstddef>
#include <vector>

#include "infinite_horizon/sparse_mdp.hpp"

namespace bu {

// Weights in compressed rows.
struct Links {
    struct Link {
        double weight;
        std::size_t state;
    };
    std::vector<Link> links;
    std::vector<std::size_t> first{0};

    const Link* begin(std::size_t row) const { return links.data() + first[row]; }
    const Link* end(std::size_t row) const { return links.data() + first[row + 1]; }
    void end_row() { first.push_back(links.size()); }
    void clear() { links.clear(), first.resize(1); }
};

// One policy's equations: leak[s] x[s] + the sum of weight (x[s] - x[state]) = b[s]. The weights
// are discounted chances of moving, and the leak is what discounting and ending take.
struct Chain {
    Links moves;
    std::vector<double> leak;

    std::size_t size() const { return leak.size(); }

    // Becomes the chain of the policy that takes each row with this share.
    void follow(const SparseMdp& mdp, const double* shares, double discount);
};

// The reverse of a breadth-first search along moves in both directions, after Cuthill and McKee.
// Neighbours come close together, and a state that many lead to comes after them.
std::vector<std::size_t> reverse_cuthill_mckee(const Chain& chain);

// Gaussian elimination of a chain's states in order. As in the method of Grassmann, Taksar and
// Heyman it never subtracts, so it stays accurate however small the leak.
class Factors {
  public:
    // Weights below `drop` of their row's are left out. Returns false, with the factors unfinished,
    // once it has done more than `effort` times the work of reading the chain.
    bool eliminate(const Chain& chain, double drop, double effort, Team& team);

    // Turns b into x, for the equations or for their transpose.
    void apply(double* x) const;
    void apply_transposed(double* x) const;

    double work() const { return work_; }
    double links() const { return static_cast<double>(lower_.links.size() + upper_.links.size()); }

  private:
    Links lower_, upper_;
    std::vector<double> per_pivot_, leak_, row_;
    double work_ = 0;
};

// Solves chains by elimination where that is cheap: in the order of the states' numbers, or else
// in one that suits the moves. Elsewhere it uses BiCGSTAB on rough factors, and makes them finer
// while that takes too many steps.
class ChainSolver {
  public:
    // The first rough factors drop weights below this share of their row's. A large share suits
    // chains that mix fast.
    explicit ChainSolver(double first_drop = 0.05) : drop_(first_drop) {}

    // Turns b into x, aiming at residuals within `aim`. Returns whether it at least halved them.
    // The `transposed` equations give discounted visits, where b is the start.
    bool solve(const Chain& chain, std::vector<double>& x, double aim, Team& team,
               bool transposed = false);

    // Whether the chain can be eliminated exactly for a few times the work of reading it. If so,
    // the factors are ready.
    bool is_cheap(const Chain& chain, Team& team);

  private:
    bool approximate(const Chain& chain, std::vector<double>& x, double aim, Team& team);
    double iterate(const Chain& chain, std::vector<double>& residual, std::vector<double>& x,
                   double aim, int steps, Team& team) const;

    void precondition(std::vector<double>& x) const {
        transposed_ ? factors_.apply_transposed(x.data()) : factors_.apply(x.data());
    }

    bool transposed_ = false;
    Factors factors_;
    Chain reordered_;
    std::vector<std::size_t> order_;          // of `reordered_`
    bool as_numbered_ = true, exact_ = true;  // each until it has proved too dear
    double drop_, finest_ = 1e-30;
};

}  // namespace bu
