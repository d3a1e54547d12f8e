#include "kernels/track/assignment.hpp"

#include <algorithm>
#include <cmath>

namespace cudatensor {

// The Hungarian method, as an auction with exact prices. Each row in turn takes the cheapest chain
// of displacements that ends at a free column, or with some row left unpaired.
std::vector<int> best_pairs(Tensor<const float, 2> gains) {
  const auto rows = static_cast<int>(gains.size(0));
  const auto columns = static_cast<int>(gains.size(1));
  std::vector<int> column_of(rows, -1);
  std::vector<int> row_of(columns, -1);
  std::vector<double> prices(columns);
  std::vector<double> costs(columns);
  std::vector<int> bidders(columns);
  std::vector<char> is_settled(columns);

  for (int first = 0; first < rows; ++first) {
    std::fill(costs.begin(), costs.end(), HUGE_VAL);
    std::fill(is_settled.begin(), is_settled.end(), 0);
    // `spent` is what the chain costs if `row` goes without.
    double spent = 0;
    double least_spent = 0;
    int unpaired = first;
    int end = -1;
    for (int row = first;;) {
      int next = -1;
      for (int column = 0; column < columns; ++column) {
        if (is_settled[column] != 0) continue;
        const double gain = gains[row][column];
        if (gain > 0 && spent - gain + prices[column] < costs[column]) {
          costs[column] = spent - gain + prices[column];
          bidders[column] = row;
        }
        if (costs[column] < (next < 0 ? least_spent : costs[next])) next = column;
      }
      if (next < 0) break;
      if (row_of[next] < 0) {
        least_spent = costs[end = next];
        break;
      }
      is_settled[next] = 1;
      row = row_of[next];
      spent = costs[next] + gains[row][next] - prices[next];
      if (spent < least_spent) {
        least_spent = spent;
        unpaired = row;
      }
    }

    for (int column = 0; column < columns; ++column) {
      if (is_settled[column] != 0) prices[column] += least_spent - costs[column];
    }
    if (end < 0) std::swap(end, column_of[unpaired]);
    while (end >= 0) {
      row_of[end] = bidders[end];
      std::swap(end, column_of[bidders[end]]);
    }
  }
  return column_of;
}

}  // namespace cudatensor
