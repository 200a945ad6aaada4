#include "infinite_horizon/chain.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/numbers.hpp"

namespace bu {
namespace {

using Vector = std::vector<double>;

constexpr double kNegligible = 1e-30;  // beside the least leak, 1e-16
constexpr double kOrderless = 0.25;    // factors that drop more gain little from a good order
// The share of a dropped weight that leaks. The rest stays put, as in relaxed incomplete
// factorisation (Axelsson and Lindskog, 1986), so rough factors still see how slowly a chain leaks.
constexpr double kRelax = 0.2;
constexpr double kFreeWork = 1e6, kMostLinks = 3e7;

double inner(const Vector& left, const Vector& right) {
    double sum = 0;
    for (std::size_t i = 0; i < left.size(); ++i) sum += left[i] * right[i];
    return sum;
}

double largest_size(const Vector& vector) {
    double most = 0;
    for (const double entry : vector) most = std::max(most, std::abs(entry));
    return most;
}

void multiply(const Chain& chain, const Vector& x, Vector& out) {
    for (std::size_t state = 0; state < chain.size(); ++state) {
        double sum = chain.leak[state] * x[state];
        for (auto link = chain.moves.begin(state); link != chain.moves.end(state); ++link) {
            sum += link->weight * (x[state] - x[link->state]);
        }
        out[state] = sum;
    }
}

void multiply_transposed(const Chain& chain, const Vector& x, Vector& out) {
    for (std::size_t state = 0; state < chain.size(); ++state)
        out[state] = chain.leak[state] * x[state];
    for (std::size_t state = 0; state < chain.size(); ++state) {
        for (auto link = chain.moves.begin(state); link != chain.moves.end(state); ++link) {
            const double flow = link->weight * x[state];
            out[state] += flow, out[link->state] -= flow;
        }
    }
}

void reorder(const Chain& chain, const std::vector<std::size_t>& order, Chain& out) {
    std::vector<std::size_t> place(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) place[order[i]] = i;
    out.moves.clear(), out.leak.clear();
    for (const std::size_t state : order) {
        for (auto link = chain.moves.begin(state); link != chain.moves.end(state); ++link) {
            out.moves.links.push_back({link->weight, place[link->state]});
        }
        out.moves.end_row(), out.leak.push_back(chain.leak[state]);
    }
}

}  // namespace

std::vector<std::size_t> reverse_cuthill_mckee(const Chain& chain) {
    std::vector<std::size_t> first(chain.size() + 2), from(chain.moves.links.size()), order;
    for (const Links::Link& link : chain.moves.links) ++first[link.state + 2];
    for (std::size_t i = 1; i < first.size(); ++i) first[i] += first[i - 1];
    for (std::size_t state = 0; state < chain.size(); ++state) {
        for (auto link = chain.moves.begin(state); link != chain.moves.end(state); ++link) {
            from[first[link->state + 1]++] = state;
        }
    }
    std::vector<bool> seen(chain.size());
    const auto meet = [&](std::size_t state) {
        if (!seen[state]) seen[state] = true, order.push_back(state);
    };
    for (std::size_t root = 0, done = 0; root < chain.size(); ++root) {
        for (meet(root); done < order.size(); ++done) {
            const std::size_t state = order[done];
            for (auto link = chain.moves.begin(state); link != chain.moves.end(state); ++link) {
                meet(link->state);
            }
            for (std::size_t i = first[state]; i < first[state + 1]; ++i) meet(from[i]);
        }
    }
    std::reverse(order.begin(), order.end());
    return order;
}

void Chain::follow(const SparseMdp& mdp, const double* shares, double discount) {
    moves.clear(), leak.assign(as_size(mdp.states), 1 - discount);
    for (std::size_t state = 0; state < size(); ++state) {
        for (auto row = mdp.first_row[state]; row < mdp.first_row[state + 1]; ++row) {
            if (shares[row] == 0) continue;
            for (auto entry = mdp.first[row]; entry < mdp.first[row + 1]; ++entry) {
                const std::size_t to = as_size(mdp.successor[entry]);
                const double weight = discount * shares[row] * mdp.probability[entry];
                if (to == size()) {
                    leak[state] += weight;
                } else if (to != state && weight > 0) {
                    moves.links.push_back({weight, to});
                }
            }
        }
        moves.end_row();
    }
}

bool Factors::eliminate(const Chain& chain, double drop, double effort, Team& team) {
    const std::size_t size = chain.size();
    lower_.clear(), upper_.clear();
    per_pivot_.resize(size), leak_.resize(size), row_.assign(size, 0);
    std::vector<std::size_t> earlier, later;  // where `row_` is not 0; `earlier` falls
    std::size_t work = 0, polled = 0;
    for (std::size_t state = 0; state < size; ++state) {
        const auto add = [&](std::size_t to, double weight) {
            if (to == state || weight == 0) return;
            if (row_[to] == 0 && to > state) {
                later.push_back(to);
            } else if (row_[to] == 0) {
                std::size_t place = earlier.size();
                earlier.push_back(to);
                for (; place > 0 && earlier[place - 1] < to; --place, ++work) {
                    earlier[place] = earlier[place - 1];
                }
                earlier[place] = to;
            }
            row_[to] += weight;
        };
        double leak = chain.leak[state], outflow = leak;
        for (auto link = chain.moves.end(state); link != chain.moves.begin(state);) {
            --link;
            add(link->state, link->weight);
            outflow += link->weight;
        }
        while (!earlier.empty()) {
            const std::size_t via = earlier.back();
            const double weight = row_[via];
            earlier.pop_back(), row_[via] = 0;
            if (weight < drop * outflow) {
                leak += kRelax * weight;
                continue;
            }
            lower_.links.push_back({weight, via});
            leak += weight * leak_[via];
            for (auto link = upper_.begin(via); link != upper_.end(via); ++link, ++work) {
                add(link->state, weight * link->weight);
            }
        }
        double pivot = leak;
        for (const std::size_t to : later) pivot += row_[to];
        double kept = 0;
        for (const std::size_t to : later) {
            if (row_[to] < drop * pivot) {
                leak += kRelax * std::exchange(row_[to], 0.0);
            } else {
                kept += row_[to];
            }
        }
        const double per_pivot = per_pivot_[state] = 1 / (leak + kept);
        for (const std::size_t to : later) {
            if (row_[to] != 0)
                upper_.links.push_back({std::exchange(row_[to], 0.0) * per_pivot, to});
        }
        leak_[state] = leak * per_pivot;
        later.clear(), lower_.end_row(), upper_.end_row();

        const std::size_t read = chain.moves.first[state + 1] + state;
        if (work + read - polled < 1 << 16) continue;
        polled = work + read;
        team.poll();
        if (static_cast<double>(work) > kFreeWork + effort * static_cast<double>(read) ||
            links() > kMostLinks + static_cast<double>(read)) {
            return false;
        }
    }
    work_ = static_cast<double>(work) + links();
    return true;
}

void Factors::apply(double* x) const {
    for (std::size_t state = 0; state < leak_.size(); ++state) {
        double sum = x[state];
        for (auto link = lower_.begin(state); link != lower_.end(state); ++link) {
            sum += link->weight * x[link->state];
        }
        x[state] = sum * per_pivot_[state];
    }
    for (std::size_t state = leak_.size(); state-- > 0;) {
        double sum = x[state];
        for (auto link = upper_.begin(state); link != upper_.end(state); ++link) {
            sum += link->weight * x[link->state];
        }
        x[state] = sum;
    }
}

void Factors::apply_transposed(double* x) const {
    for (std::size_t state = 0; state < leak_.size(); ++state) {
        for (auto link = upper_.begin(state); link != upper_.end(state); ++link) {
            x[link->state] += link->weight * x[state];
        }
    }
    for (std::size_t state = leak_.size(); state-- > 0;) {
        x[state] *= per_pivot_[state];
        for (auto link = lower_.begin(state); link != lower_.end(state); ++link) {
            x[link->state] += link->weight * x[state];
        }
    }
}

bool ChainSolver::solve(const Chain& chain, Vector& x, double aim, Team& team, bool transposed) {
    transposed_ = transposed;
    const bool exact = is_cheap(chain, team);
    if (as_numbered_) return precondition(x), true;
    if (!exact && drop_ > kOrderless) return approximate(chain, x, aim, team);
    if (!exact) reorder(chain, order_ = reverse_cuthill_mckee(chain), reordered_);
    Vector y(x.size());
    for (std::size_t place = 0; place < y.size(); ++place) y[place] = x[order_[place]];
    if (exact) precondition(y);
    const bool solved = exact || approximate(reordered_, y, aim, team);
    for (std::size_t place = 0; place < y.size(); ++place) x[order_[place]] = y[place];
    return solved;
}

bool ChainSolver::is_cheap(const Chain& chain, Team& team) {
    as_numbered_ = as_numbered_ && factors_.eliminate(chain, kNegligible, 8, team);
    if (as_numbered_ || !exact_) return as_numbered_;
    reorder(chain, order_ = reverse_cuthill_mckee(chain), reordered_);
    return exact_ = factors_.eliminate(reordered_, kNegligible, 40, team);
}

bool ChainSolver::approximate(const Chain& chain, Vector& x, double aim, Team& team) {
    const double scale = largest_size(x);  // so that inner products cannot overflow
    if (scale == 0) return true;
    Vector residual(chain.size(), 0);
    residual.swap(x);
    for (double& entry : residual) entry /= scale;
    double left = 1;
    for (int stalls = 0; left > aim / scale && stalls < 2;) {
        while (!factors_.eliminate(chain, drop_, kInfinity, team)) finest_ = drop_ *= 4;
        const bool finest = drop_ <= finest_;
        const double step = static_cast<double>(chain.moves.links.size() + 4 * chain.size());
        const double steps = finest ? 2000 : 40 + 4 * factors_.work() / (step + factors_.links());
        const double before = left;
        left = iterate(chain, residual, x, aim / scale, static_cast<int>(steps), team);
        if (left > aim / scale && left > before / 1000) drop_ = std::max(drop_ / 8, finest_);
        stalls += finest && left > before / 2;
    }
    for (double& entry : x) entry *= scale;
    return left <= std::max(0.5, aim / scale);
}

// BiCGSTAB wanders, so `x` and `residual` are left at the best point seen. Returns its residual.
double ChainSolver::iterate(const Chain& chain, Vector& residual, Vector& x, double aim, int steps,
                            Team& team) const {
    const std::size_t size = chain.size();
    Vector at = x, left = residual, direction = residual, shadow(size), move(size), image(size),
           second(size);
    for (std::size_t i = 0; i < size; ++i) {  // a sparse residual as the shadow breaks down
        shadow[i] = 0.5 + static_cast<double>(i * 2654435761U % 1024) / 1024;
    }
    double best = largest_size(residual), rho = inner(shadow, left);
    const auto prepare = [&](const Vector& from, Vector& to) {
        move = from;
        precondition(move);
        (transposed_ ? multiply_transposed : multiply)(chain, move, to);
        team.poll();
    };
    const auto advance = [&](double length, const Vector& change) {
        if (!std::isfinite(length)) return false;
        for (std::size_t i = 0; i < size; ++i) {
            at[i] += length * move[i], left[i] -= length * change[i];
        }
        const double now = largest_size(left);
        if (now < best) best = now, x = at, residual = left;
        return best > aim && now < 1e12 * best;
    };
    for (int step = 0; step < steps; ++step) {
        prepare(direction, image);
        const double alpha = rho == 0 ? 1 : rho / inner(shadow, image);
        if (!advance(alpha, image)) break;
        prepare(left, second);
        const double omega = inner(second, left) / inner(second, second);
        if (!advance(omega, second)) break;
        const double next = inner(shadow, left), beta = next / rho * alpha / omega;
        rho = next;
        if (!std::isfinite(beta)) break;
        for (std::size_t i = 0; i < size; ++i) {
            direction[i] = left[i] + beta * (direction[i] - omega * image[i]);
        }
    }
    return best;
}

}  // namespace bu
