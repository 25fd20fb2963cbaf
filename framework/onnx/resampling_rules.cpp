// Operators that change an image's size: means and sums, as adaptive pooling, and enlarging.

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/primitives.hpp"
#include "onnx/image_layer.hpp"

namespace jacana::onnx {
namespace {

/// The mean or sum over the axes from `first` to `last`, which remain with length 1.
Operand reduced_run(const Call& call, const Operand& x, Index first, Index last) {
  x.check_within_sample(first);
  const Index inner = element_count(without_first(x.shape, last + 1));
  const Index terms = element_count(without_first(x.shape, first)) / inner;
  Shape sample = x.step->shape;
  std::fill_n(sample.begin() + first - x.batch_axes(), last + 1 - first, 1);
  const bool pools_images = x.step->shape.size() == 3 && first == x.rank() - 2 && last > first;
  Options options;
  add_pair(options, "output_size", {1, inner});
  const Shape rows{element_count(x.step->shape) / inner / terms, terms, inner};
  Operand y = call.layer("adaptive_avg_pool2d", pools_images ? x : call.view(x, rows), options);
  if (call.type() == "ReduceSum") y = call.layer("affine", y, {{"scale", terms}});
  return call.view(y, sample);
}

Operand import_reduction(const Call& call) {
  Operand y = call.flow(0);
  std::set<Index> axes;
  for (const Index axis : call.integers("axes", 1)) axes.insert(checked_axis(y.shape, axis));
  if (call.integer("noop_with_empty_axes", 0) != 0 && axes.empty()) return y;
  if (axes.empty()) refuse("it must name its axes, and leave out that of the batch");
  Shape kept;
  for (Index axis = 0, first = 0; axis < y.rank(); ++axis) {
    if (!axes.contains(axis)) {
      if (axis >= y.batch_axes()) kept.push_back(y.step->shape[axis - y.batch_axes()]);
      first = axis + 1;
    } else if (!axes.contains(axis + 1)) {
      y = reduced_run(call, y, first, axis);
    }
  }
  return call.integer("keepdims", 1) != 0 ? y : call.view(y, kept);
}

Operand import_global_pool(const Call& call) {
  const Operand& x = call.flow(0);
  return reduced_run(call, x, checked_axis(x.shape, 2), x.rank() - 1);
}

/// The factor by which Resize or Upsample enlarges each axis.
std::vector<double> resize_scales(const Call& call, const Operand& x) {
  std::vector<double> given = call.numbers("scales", call.input_count() == 2 ? 1 : 2);
  const bool are_sizes = given.empty();
  if (are_sizes) given = call.numbers("", 3);
  if (call.text("keep_aspect_ratio_policy", "stretch") != "stretch" && are_sizes) {
    refuse("its keep_aspect_ratio_policy is not supported");
  }
  const Shape axes = call.integers("axes");
  if (given.size() != (axes.empty() ? x.shape : axes).size()) {
    refuse("it has no scale or size for each axis");
  }
  std::vector<double> scales(x.rank(), 1);
  for (Index i = 0; i < std::ssize(given); ++i) {
    const Index axis = axes.empty() ? i : checked_axis(x.shape, axes[i]);
    scales[axis] = are_sizes ? given[i] / static_cast<double>(x.shape[axis]) : given[i];
  }
  return scales;
}

/// The same as whole numbers, for the spatial axes.
Pair resize_factors(const Call& call, const Operand& x) {
  const std::vector<double> scales = resize_scales(call, x);
  const auto is_whole = [](double scale) {
    return scale >= 1 && scale < 1e6 && scale == std::floor(scale);
  };
  if (std::ssize(scales) != spatial_rank(x) + 2 || scales[0] != 1 || scales[1] != 1 ||
      !std::ranges::all_of(scales, is_whole)) {
    refuse("upsample enlarges the height and the width only, and by whole factors");
  }
  return spatial_pair(x, Shape(scales.begin() + 2, scales.end()), 1);
}

Operand import_resize(const Call& call) {
  const Operand& x = call.flow(0);
  // These act only in shrinking, in cubic mode, or with the coordinates of tf_crop_and_resize.
  call.ignore({"antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  if (call.input_count() > 2) call.ignore_input(1);
  const bool is_old = call.translation().opset < 11;
  const std::string mode = call.text("mode", "nearest");
  const std::string grid =
      call.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
  const std::string rounding = call.text("nearest_mode", is_old ? "floor" : "round_prefer_floor");
  const bool centred = grid == "half_pixel" || grid == "pytorch_half_pixel";
  const bool repeats =
      centred ? rounding.starts_with("round") : grid == "asymmetric" && rounding == "floor";
  Options options;
  add_pair(options, "scale_factor", resize_factors(call, x));
  if (mode == "linear" && (centred || grid == "align_corners")) {
    options.push_back({"mode", "bilinear"});
    if (!centred) options.push_back({"align_corners", true});
  } else if (mode != "nearest" || !repeats) {
    refuse("upsample has no mode like {} with {} coordinates", mode, grid);
  }
  return image_layer(call, "upsample", x, std::move(options));
}

}  // namespace

Rules resampling_rules() {
  return {{"GlobalAveragePool", import_global_pool},
          {"ReduceMean", import_reduction},
          {"ReduceSum", import_reduction},
          {"Resize", import_resize},
          {"Upsample", import_resize}};
}

}  // namespace jacana::onnx
