#include "neighbours/neighbours.hpp"

#include <algorithm>
#include <limits>

namespace bu {
namespace {

constexpr float kFar = std::numeric_limits<float>::infinity();
constexpr float kSlack = 2;        // a box is skipped unless its squared gap is this much smaller
constexpr float kLocality = 0.1f;  // the price of the shares' variance, beside their squared bias
constexpr int kExchanges = 24;
constexpr int kMostLeaves = 64;  // that one search reads: in many dimensions it would read all

// Where the run from `first` to `end` is cut, so that every leaf but the last is full.
int middle_of(int first, int end, int leaf) {
    return first + (end - first + leaf) / (2 * leaf) * leaf;
}

}  // namespace

struct Neighbours::Search {
    const float* query;
    int k;
    std::int32_t* found;
    float* squares;
    int leaves_left;
    float* gaps;  // by axis, from the query to the box being visited
};

Neighbours::Neighbours(const float* points, int count, int width)
    : width_(width),
      points_(points, points + std::int64_t{count} * width),
      leaves_((std::size_t(count) + kLeaf) * std::size_t(width)),
      ids_(std::size_t(count)),
      nodes_(std::size_t(2 * (count / kLeaf + 1))) {
    for (int id = 0; id < count; ++id) ids_[std::size_t(id)] = id;
    build(0, 0, count);
}

void Neighbours::build(int node, int first, int end) {
    std::int32_t* const ids = ids_.data();
    if (end - first <= kLeaf) {
        float* const leaf = leaves_.data() + std::int64_t{first} * width_;
        for (int i = first; i < end; ++i) {
            for (int axis = 0; axis < width_; ++axis)
                leaf[axis * kLeaf + i - first] = point(ids[i])[axis];
        }
        return;
    }
    int widest = 0;
    float most = -1;
    for (int axis = 0; axis < width_; ++axis) {
        float sum = 0, squares = 0;
        for (int i = first; i < end; ++i) {
            const float offset = point(ids[i])[axis] - point(ids[first])[axis];
            sum += offset, squares += offset * offset;
        }
        const float scatter = squares - sum * sum / float(end - first);
        if (scatter > most) most = scatter, widest = axis;
    }
    const int middle = middle_of(first, end, kLeaf);
    std::nth_element(ids + first, ids + middle, ids + end,
                     [&](int a, int b) { return point(a)[widest] < point(b)[widest]; });
    float top = -kFar;
    for (int i = first; i < middle; ++i) top = std::max(top, point(ids[i])[widest]);
    nodes_[std::size_t(node)] = {widest, top, point(ids[middle])[widest]};
    build(2 * node + 1, first, middle);
    build(2 * node + 2, middle, end);
}

void Neighbours::visit(Search& search, int node, int first, int end, float gap) const {
    if (end - first <= kLeaf) {
        --search.leaves_left;
        const float* const leaf = leaves_.data() + std::int64_t{first} * width_;
        float squares[kLeaf] = {};
        for (int axis = 0; axis < width_; ++axis) {
            for (int i = 0; i < kLeaf; ++i) {
                const float offset = leaf[axis * kLeaf + i] - search.query[axis];
                squares[i] += offset * offset;
            }
        }
        for (int i = 0; i < end - first; ++i) {
            int place = search.k - 1;
            if (!(squares[i] < search.squares[place])) continue;
            for (; place > 0 && squares[i] < search.squares[place - 1]; --place) {
                search.squares[place] = search.squares[place - 1];
                search.found[place] = search.found[place - 1];
            }
            search.squares[place] = squares[i];
            search.found[place] = ids_[std::size_t(first + i)];
        }
        return;
    }
    const Node cut = nodes_[std::size_t(node)];
    const int middle = middle_of(first, end, kLeaf);
    const float past_left = search.query[cut.axis] - cut.left_top;
    const float before_right = cut.right_bottom - search.query[cut.axis];
    const float before = search.gaps[cut.axis];
    bool left = past_left < before_right;
    for (int side = 0; side < 2; ++side, left = !left) {
        const float now = std::max(before, left ? past_left : before_right);
        const float square = gap + now * now - before * before;
        if (search.leaves_left <= 0 || !(kSlack * square < search.squares[search.k - 1])) continue;
        search.gaps[cut.axis] = now;
        visit(search, 2 * node + (left ? 1 : 2), left ? first : middle, left ? middle : end,
              square);
    }
    search.gaps[cut.axis] = before;
}

void Neighbours::nearest(const float* query, int k, std::int32_t* found, float* squares) const {
    std::fill_n(found, k, 0);
    std::fill_n(squares, k, kFar);
    std::vector<float> gaps(static_cast<std::size_t>(width_));
    Search search{query, k, found, squares, kMostLeaves, gaps.data()};
    visit(search, 0, 0, count(), 0);
}

// It minimises |sum w (x - q)|^2 + kLocality sum w |x - q|^2 over the shares w. Each step moves
// weight from the held point whose slope is greatest to the point whose slope is least.
void Neighbours::spread(const float* query, int k, std::int32_t* found, float* shares) const {
    float squares[kMost], slope[kMost], products[kMost][kMost];
    nearest(query, k, found, squares);
    bool known[kMost] = {};
    const auto products_with = [&](int i) {
        for (int j = 0; j < k && !known[i]; ++j) {
            const float *a = point(found[i]), *b = point(found[j]);
            float sum = 0;
            for (int axis = 0; axis < width_; ++axis)
                sum += (a[axis] - query[axis]) * (b[axis] - query[axis]);
            products[i][j] = sum;
        }
        known[i] = true;
        return products[i];
    };
    std::fill_n(shares, k, 0.0f);
    shares[0] = 1;
    for (int j = 0; j < k; ++j) slope[j] = products_with(0)[j] + 0.5f * kLocality * squares[j];
    for (int exchange = 0; exchange < kExchanges; ++exchange) {
        int from = 0, to = 0;
        float greatest = -kFar, least = kFar;
        for (int j = 0; j < k; ++j) {
            const float held = shares[j] > 0 ? slope[j] : -kFar;
            from = held > greatest ? j : from, greatest = std::max(greatest, held);
            to = slope[j] < least ? j : to, least = std::min(least, slope[j]);
        }
        if (!(greatest - least > 0.02f * squares[0])) break;
        const float *gaining = products_with(to), *losing = products_with(from);
        const float curvature = gaining[to] - 2 * gaining[from] + losing[from];
        if (!(curvature > 0)) break;
        const float moved = std::min(shares[from], (greatest - least) / curvature);
        shares[from] -= moved, shares[to] += moved;
        for (int j = 0; j < k; ++j) slope[j] += moved * (gaining[j] - losing[j]);
    }
}

}  // namespace bu
