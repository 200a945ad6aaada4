#include "undiscounted/process.hpp"

#include <utility>

#include "infinite_horizon/discounted.hpp"
#include "infinite_horizon/end_components.hpp"

namespace bu::undiscounted {
namespace {

constexpr double kLeastAim = 1e-290;  // policy iteration divides by residuals

}  // namespace

struct Process::Arrays {
    Indices first_row, first;
    Reals probability;
    Column<std::int32_t> successor;
};

void Process::view(std::shared_ptr<const Arrays> arrays) {
    arrays_ = std::move(arrays);
    states = static_cast<int>(arrays_->first_row.size() - 1);
    first_row = arrays_->first_row.data();
    first = arrays_->first.data();
    probability = arrays_->probability.data();
    successor = arrays_->successor.data();
    ends = std::find(successor, successor + first[rows()], states) != successor + first[rows()];
}

Reals Process::rewards() const {
    return tabulate(rows(), [&](Index row) { return reward[row]; });
}

Flags Process::available() const {
    return tabulate(rows(), [&](Index row) { return reward[row] > -kInfinite; });
}

Reals Process::best(const Reals& of_rows) const {
    return tabulate(states, [&](Index state) {
        const Index begin = first_row[state];
        return greatest(first_row[state + 1] - begin, [&](Index i) { return of_rows[begin + i]; });
    });
}

Indices Process::first_of(const Flags& flagged) const {
    return tabulate(states, [&](Index state) {
        for (Index row = first_row[state]; row < first_row[state + 1]; ++row) {
            if (flagged[row]) return row;
        }
        return first_row[state];
    });
}

Process Process::paying(Reals amounts) const {
    Process other = *this;
    other.rewards_ = std::make_shared<const Reals>(std::move(amounts));
    other.reward = other.rewards_->data();
    return other;
}

Process Process::plus(double amount) const {
    return paying(tabulate(rows(), [&](Index row) { return reward[row] + amount; }));
}

Process Process::minus(const Reals& of_each_state) const {
    return paying(
        by_row([&](Index state, Index row) { return reward[row] - of_each_state[state]; }));
}

Process Process::ending() const {
    Process other = *this;
    other.ends = true;
    return other;
}

Quotient Process::quotient(const Indices& group, const Flags& kept, const Reals& stop) const {
    const Index groups = *std::max_element(group.data(), group.data() + states) + 1;
    const auto stops = [&](Index g) { return g < stop.size() && stop[g] > -kInfinite; };
    const auto each_kept = [&](auto visit) {
        for (Index state = 0; state < states; ++state) {
            for (Index row = first_row[state]; row < first_row[state + 1]; ++row) {
                if (kept[row]) visit(group[state], row);
            }
        }
    };
    // A stable counting sort of the rows by group. A group's stopping row comes last.
    const auto to = std::make_shared<Arrays>();
    to->first_row = Indices(groups + 1, 0);
    each_kept([&](Index g, Index) { ++to->first_row[g + 1]; });
    for (Index g = 0; g < groups; ++g) to->first_row[g + 1] += to->first_row[g] + stops(g);
    Indices origin(to->first_row[groups], -1), place = to->first_row;
    each_kept([&](Index g, Index row) { origin[place[g]++] = row; });

    to->first = Indices(origin.size() + 1, 0);
    for (Index row = 0; row < origin.size(); ++row) {
        const Index from = origin[row];
        to->first[row + 1] = to->first[row] + (from < 0 ? 1 : first[from + 1] - first[from]);
    }
    to->probability = Reals(to->first[origin.size()], 1);
    to->successor = Column<std::int32_t>(to->probability.size(), static_cast<std::int32_t>(groups));
    for (Index row = 0; row < origin.size(); ++row) {
        if (origin[row] < 0) continue;
        for (Index at = to->first[row], from = first[origin[row]]; at < to->first[row + 1]; ++at) {
            to->probability[at] = probability[from];
            const Index next = successor[from++];
            if (next < states) to->successor[at] = static_cast<std::int32_t>(group[next]);
        }
    }
    Process merged = *this;
    merged.view(to);
    const auto pay = [&](Index g, Index row) {
        return origin[row] < 0 ? stop[g] : reward[origin[row]];
    };
    return {merged.paying(merged.by_row(pay)), std::move(origin)};
}

Process Process::following(const Indices& chosen) const {
    const Flags kept = by_row([&](Index state, Index row) { return row == chosen[state]; });
    return quotient(identity(states), kept).mdp;
}

Process Process::mixing(const double* shares) const {
    const Flags kept = tabulate(rows(), [&](Index row) { return shares[row] != 0; });
    const Quotient some = quotient(identity(states), kept);
    const Process& used = some.mdp;
    const Reals share = tabulate(used.rows(), [&](Index row) { return shares[some.origin[row]]; });
    const auto to = std::make_shared<Arrays>(*used.arrays_);
    for (Index row = 0; row < used.rows(); ++row) {
        for (Index at = used.first[row]; at < used.first[row + 1]; ++at) {
            to->probability[at] *= share[row];
        }
    }
    to->first = take(to->first, to->first_row);
    to->first_row = identity(states + 1);
    Reals means(states, 0);
    const double widest = greatest(states, [&](Index state) {
        return static_cast<double>(used.first_row[state + 1] - used.first_row[state]);
    });
    Process chain = *this;
    chain.view(to);
    chain.inexactness_ =
        fill_mean_rewards(states, used.first_row, share.data(), used.reward, means.data()) +
        inexactness_ * widest;
    return chain.paying(std::move(means));
}

Advantages Process::advantages(const Reals& values, double discount) const {
    const Reals padded = tabulate(states + 1, [&](Index i) { return i < states ? values[i] : 0; });
    Advantages found{Reals(rows(), 0), Reals(rows(), 0)};
    fill_advantages(*this, padded.data(), discount, found.mean.data(), found.slack.data(), team());
    return found;
}

Optimum Process::iterate(double discount, double aim) const {
    Reals padded(states + 1, 0);
    Indices chosen(states, 0);
    const ErrorBound proof = solve_discounted(*this, discount, std::max(aim, kLeastAim),
                                              inexactness_, padded.data(), chosen.data(), team());
    Reals values = tabulate(states, [&](Index state) { return padded[state]; });
    return {std::move(values), std::move(chosen), proof.error, proof.offset};
}

EndComponents::EndComponents(const Process& mdp, Flags among) : rows(std::move(among)) {
    Column<std::int32_t> label(mdp.states, 0);
    find_end_components(mdp, rows.data(), label.data(), mdp.team());
    states = tabulate(mdp.states, [&](Index state) { return label[state] >= 0; });
    const Indices own = tabulate(mdp.states, [&](Index s) { return states[s] ? label[s] : s; });
    Indices number(mdp.states, 0);
    for (Index state = 0; state < mdp.states; ++state) number[own[state]] = 1;
    for (Index i = 0; i < mdp.states; ++i) {
        const Index is_used = std::exchange(number[i], groups);
        groups += is_used;
    }
    group = take(number, own);
}

Flags EndComponents::leaving(const Process& mdp) const {
    return tabulate(mdp.rows(),
                    [&](Index row) { return mdp.reward[row] > -kInfinite && !rows[row]; });
}

Indices EndComponents::lifted(const Process& mdp, const Indices& chosen,
                              const Indices& staying) const {
    Indices policy = tabulate(mdp.states, [&](Index state) {
        const Index row = chosen[group[state]];
        return mdp.first_row[state] <= row && row < mdp.first_row[state + 1] ? row : -1;
    });
    route_to_goals(mdp, rows.data(), policy.data(), mdp.team());
    return tabulate(mdp.states, [&](Index s) { return policy[s] < 0 ? staying[s] : policy[s]; });
}

}  // namespace bu::undiscounted
