#pragma once

#include <memory>

#include "infinite_horizon/sparse_mdp.hpp"
#include "undiscounted/columns.hpp"

namespace bu::undiscounted {

// The values of 1 - discount that stand in for 0, in successive passes of iterative refinement.
// They only decide how soon a proof is found: large ones keep more digits, small ones see further.
constexpr double kVanishingRates[] = {0x1p-36, 0x1p-36, 0x1p-44, 0x1p-44,
                                      0x1p-50, 0x1p-50, 0x1p-53, 0x1p-53};

// Each state's value and row. The optimal values, and the rows' own, are within `error`.
struct Optimum {
    Reals values;
    Indices rows;
    double error;
    double offset = 0;  // which `Process::iterate` takes out of the values
};

// Each row's Q minus its state's value, and a bound on the rounding in that.
struct Advantages {
    Reals mean, slack;
};

struct Quotient;

// A `SparseMdp` and those derived from it, which share the arrays that they do not change.
class Process : public SparseMdp {
  public:
    // `inexactness` is what `fill_mean_rewards` returned.
    Process(const SparseMdp& view, double inexactness, Team& team)
        : SparseMdp(view), inexactness_(inexactness), team_(&team) {}

    double inexactness() const { return inexactness_; }
    Team& team() const { return *team_; }

    // Tabulates `entry(state, row)`.
    template <class Entry>
    auto by_row(Entry entry) const {
        Column<decltype(entry(Index{}, Index{}))> column(rows(), {});
        for (Index state = 0; state < states; ++state) {
            for (Index row = first_row[state]; row < first_row[state + 1]; ++row) {
                column[row] = entry(state, row);
            }
        }
        return column;
    }

    // The probability that a row leads to a successor that passes `test`.
    template <class Test>
    double probability_of(Index row, Test test) const {
        double total = 0;
        for (Index entry = first[row]; entry < first[row + 1]; ++entry) {
            if (test(Index{successor[entry]})) total += probability[entry];
        }
        return total;
    }

    Reals rewards() const;
    Flags available() const;
    Reals best(const Reals& of_rows) const;     // the greatest among each state's rows
    Indices first_of(const Flags& rows) const;  // each state's first flagged row, or its first

    Process paying(Reals rewards) const;
    Process plus(double amount) const;                // added to every reward
    Process minus(const Reals& of_each_state) const;  // taken from the rewards of its rows
    Process ending() const;                           // whose values have no common offset

    // Collapses each group into one state, with these rows. No such row may lead to group -1. A
    // group with a finite `stop` gets one more row, which terminates and pays that.
    Quotient quotient(const Indices& group, const Flags& kept, const Reals& stop = {}) const;
    // The Markov chain of a policy: of a row for each state, or of a share for each row.
    Process following(const Indices& chosen) const;
    Process mixing(const double* shares) const;

    Advantages advantages(const Reals& values, double discount = 1) const;
    // Policy iteration, until Bellman's residuals are within `aim`.
    Optimum iterate(double discount, double aim) const;

  private:
    struct Arrays;
    void view(std::shared_ptr<const Arrays> arrays);

    double inexactness_;
    Team* team_;
    std::shared_ptr<const Arrays> arrays_;
    std::shared_ptr<const Reals> rewards_;
};

// `origin` is the row that each new row came from, or -1 for one that stops.
struct Quotient {
    Process mdp;
    Indices origin;
};

// Maximal end components: the largest sets of states that a policy can stay in and revisit.
struct EndComponents {
    // Those that can be made of the rows `among`.
    EndComponents(const Process& mdp, Flags among);

    // The available rows that do not stay in a component.
    Flags leaving(const Process& mdp) const;
    // A row for each state, given the row by which each group is left. The rest of a component
    // heads for the state that leaves. One whose row is -1 is never left, and keeps to `staying`.
    Indices lifted(const Process& mdp, const Indices& chosen, const Indices& staying) const;

    Flags rows, states;  // those that stay inside a component, and those in one
    Indices group;       // of each state, from 0. A state outside them has a number of its own
    Index groups = 0;
};

}  // namespace bu::undiscounted
