#include "onnx/image_layer.hpp"

#include <algorithm>

namespace jacana::onnx {

void add_pair(Options& options, const std::string& key, Pair pair, Pair fallback) {
  if (pair == fallback) return;
  options.push_back({key, pair[0] == pair[1] ? config::Node(pair[0]) : Shape{pair[0], pair[1]}});
}

Index spatial_rank(const Operand& x) {
  if (x.batch_axes() != 1 || x.rank() < 3 || x.rank() > 4) {
    refuse("its input has the shape {}, but our layers work on lines and images only",
           to_string(x.shape));
  }
  return x.rank() - 2;
}

Pair spatial_pair(const Operand& x, const Shape& list, Index neutral) {
  if (list.empty()) return {neutral, neutral};
  constexpr Index largest = Index{1} << 24;
  if (std::ssize(list) != spatial_rank(x) || std::ranges::min(list) < neutral ||
      std::ranges::max(list) > largest) {
    refuse("{} is no valid setting for the axes of {}", to_string(list), to_string(x.shape));
  }
  return {list.size() == 2 ? list[0] : neutral, list.back()};
}

Operand image_layer(const Call& call, const std::string& type, const Operand& x, Options options,
                    Weights weights) {
  if (spatial_rank(x) == 2) return call.layer(type, x, std::move(options), std::move(weights));
  const Operand y = call.layer(type, call.view(x, {x.shape[1], 1, x.shape[2]}), std::move(options),
                               std::move(weights));
  return call.view(y, {y.shape[1], y.shape[3]});
}

}  // namespace jacana::onnx
