#pragma once

// Our layers for images also serve operators on lines.

#include "graph/op.hpp"
#include "onnx/call.hpp"

namespace jacana::onnx {

/// Adds an option for both axes, unless it has its default.
void add_pair(Options& options, const std::string& key, Pair pair, Pair fallback = {-1, -1});

/// The number of axes after the channels, which must be 1 or 2.
Index spatial_rank(const Operand& x);

/// A list with an item for each spatial axis of `x`, where a line counts as an image one row high.
Pair spatial_pair(const Operand& x, const Shape& list, Index neutral);

/// Adds a layer for images, which `x` may also reach as a line.
Operand image_layer(const Call& call, const std::string& type, const Operand& x, Options options,
                    Weights weights = {});

}  // namespace jacana::onnx
