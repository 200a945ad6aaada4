#pragma once

#include <cstdint>
#include <vector>

namespace bu {

// A k-d tree of points, which finds those nearest to a query and spreads the query over them.
class Neighbours {
  public:
    static constexpr int kMost = 32;  // neighbours of one query

    // `points` has `count` rows of `width` finite numbers, and at least one of each.
    Neighbours(const float* points, int count, int width);

    int count() const { return static_cast<int>(ids_.size()); }
    int width() const { return width_; }

    // The `k` nearest points, nearest first, and their squared distances. Each is at most 1.42
    // times as far as the true neighbour of its rank, unless the search ran out of leaves, as it
    // may past 1,024 points in many dimensions. `k` is at most kMost and count().
    void nearest(const float* query, int k, std::int32_t* found, float* squares) const;

    // Shares of the `k` nearest points, whose mean is as near to the query as it can be, and which
    // lean to the nearer ones. Inside the points' hull they are close to barycentric.
    void spread(const float* query, int k, std::int32_t* found, float* shares) const;

  private:
    static constexpr int kLeaf = 16;

    struct Search;
    struct Node {
        int axis;
        float left_top, right_bottom;
    };

    void build(int node, int first, int end);
    void visit(Search& search, int node, int first, int end, float gap) const;
    const float* point(int id) const { return points_.data() + std::int64_t{id} * width_; }

    int width_;
    std::vector<float> points_;
    std::vector<float> leaves_;  // kLeaf points at a time in the order of ids_, axis by axis
    std::vector<std::int32_t> ids_;
    std::vector<Node> nodes_;  // the children of i are 2i + 1 and 2i + 2
};

}  // namespace bu
