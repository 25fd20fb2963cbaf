// Operators that slide a window: convolutions and pooling, and the Pad before them.

#include <algorithm>

#include "onnx/image_layer.hpp"

namespace jacana::onnx {
namespace {

/// How a convolution or a pooling slides over its input.
struct Sliding {
  Operand x;
  Pair size;
  Pair kernel;
  Pair stride;
  Pair dilation;
  Pair before{};
  Pair after{};
  /// The `padding_mode` of a Pad that was absorbed, or "".
  std::string padding_mode;

  [[nodiscard]] Index reach(int axis) const { return dilation[axis] * (kernel[axis] - 1) + 1; }

  /// `pads` has those before each spatial axis, and then those after.
  void add_padding(const Shape& pads) {
    const Pair front = spatial_pair(x, first_axes(pads, std::ssize(pads) / 2), 0);
    const Pair back = spatial_pair(x, without_first(pads, std::ssize(pads) / 2), 0);
    before = {before[0] + front[0], before[1] + front[1]};
    after = {after[0] + back[0], after[1] + back[1]};
  }

  /// Whether `ceil_mode` adds a window along this axis, to take in what is left over.
  [[nodiscard]] bool leaves_rest(int axis) const {
    return (size[axis] + before[axis] + after[axis] - reach(axis)) % stride[axis] != 0;
  }

  /// Where that window starts, counted from the first element.
  [[nodiscard]] Index start_of_rest(int axis) const {
    const Index room = size[axis] + before[axis] + after[axis] - reach(axis);
    return round_up(room, stride[axis]) - before[axis];
  }

  /// Whether padding both ends as the near one is padded gives the same windows.
  [[nodiscard]] bool is_evenly_padded() const {
    return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
      const Index room = size[axis] + before[axis] - reach(axis);
      return (room + before[axis]) / stride[axis] == (room + after[axis]) / stride[axis];
    });
  }
};

Sliding read_sliding(const Call& call, const Shape& kernel) {
  const Operand& x = call.flow(0);
  spatial_rank(x);
  if (kernel.empty()) refuse("it has no kernel_shape");
  Sliding sliding{x, spatial_pair(x, without_first(x.shape, 2), 1), spatial_pair(x, kernel, 1),
                  spatial_pair(x, call.integers("strides"), 1),
                  spatial_pair(x, call.integers("dilations"), 1)};
  sliding.add_padding(call.integers("pads"));
  const std::string automatic = call.text("auto_pad", "NOTSET");
  if (automatic == "NOTSET" || automatic.empty()) return sliding;
  if (sliding.before != Pair{} || sliding.after != Pair{}) refuse("it has both pads and auto_pad");
  if (automatic == "VALID") return sliding;
  if (automatic != "SAME_UPPER" && automatic != "SAME_LOWER") {
    refuse("its auto_pad, {}, is not supported", automatic);
  }
  for (const int axis : {0, 1}) {
    const Index covered = round_up(sliding.size[axis], sliding.stride[axis]) - sliding.stride[axis];
    const Index total = std::max<Index>(covered + sliding.reach(axis) - sliding.size[axis], 0);
    sliding.before[axis] = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
    sliding.after[axis] = total - sliding.before[axis];
  }
  return sliding;
}

/// Takes over the Pad that gives the input, if there is one and no padding is in the way.
void absorb_pad(Sliding& sliding) {
  const Step& pad = *sliding.x.step;
  if (pad.type != "Pad" || sliding.before != Pair{} || sliding.after != Pair{}) return;
  sliding.x = Call::value_of(pad.inputs[0], sliding.x);
  sliding.size = spatial_pair(sliding.x, without_first(sliding.x.shape, 2), 1);
  sliding.add_padding(pad.options.find("pads")->integers());
  sliding.padding_mode = pad.options.find("mode")->text();
}

Operand import_pad(const Call& call) {
  const Operand& x = call.flow(0);
  const Shape pads = call.integers("pads", 1);
  if (std::ranges::count(pads, 0) == std::ssize(pads)) {
    call.ignore({"mode", "value"});
    call.ignore_input(2);
    call.ignore_input(3);
    return x;
  }
  const std::map<std::string, std::string> modes{
      {"constant", "zeros"}, {"reflect", "reflect"}, {"edge", "replicate"}, {"wrap", "circular"}};
  const auto mode = modes.find(call.text("mode", "constant"));
  const bool with_zeros =
      call.has_input(2) ? call.input(2).number() == 0.0 : call.number("value", 0) == 0;
  const Index rank = spatial_rank(x) + 2;
  const std::string limit = "it is imported only as the padding of a Conv or an AveragePool";
  if (mode == modes.end() || !with_zeros || call.has_input(3) || std::ssize(pads) != 2 * rank ||
      std::ranges::min(pads) < 0 ||
      Shape{pads[0], pads[1], pads[rank], pads[rank + 1]} != Shape(4, 0)) {
    refuse("{}", limit);
  }
  Shape shape = x.step->shape;
  for (Index axis = 2; axis < rank; ++axis) shape[axis - 1] += pads[axis] + pads[rank + axis];
  const Shape spatial =
      joined(without_first(first_axes(pads, rank), 2), without_first(pads, rank + 2));
  return call.pending({.inputs = {x.step},
                       .options = config::Node::map({{"pads", spatial}, {"mode", mode->second}}),
                       .shape = shape},
                      x, limit);
}

[[noreturn]] void refuse_uneven(const Sliding& sliding) {
  refuse("it pads by [{}, {}] before and [{}, {}] after, but our layers pad both ends alike",
         sliding.before[0], sliding.before[1], sliding.after[0], sliding.after[1]);
}

Shape kernel_in_weight(const Call& call) {
  if (call.input(1).rank() != spatial_rank(call.flow(0)) + 2) {
    refuse("its weight of shape {} does not fit its input", to_string(call.input(1).shape));
  }
  Shape kernel = without_first(call.constant(1)->shape(), 2);
  if (call.attribute("kernel_shape", kernel) != kernel) {
    refuse("its kernel_shape is not that of its weight, {}", to_string(kernel));
  }
  return kernel;
}

/// Adds either kind of convolution, given the options for its padding.
Operand convolution(const Call& call, const std::string& type, const Sliding& sliding,
                    Index channels, const Options& padding) {
  Options options{{"out_channels", channels}};
  add_pair(options, "kernel_size", sliding.kernel);
  add_pair(options, "stride", sliding.stride, {1, 1});
  options.insert(options.end(), padding.begin(), padding.end());
  add_pair(options, "dilation", sliding.dilation, {1, 1});
  if (call.integer("group", 1) != 1) options.push_back({"groups", call.integer("group", 1)});

  const Tensor& filters = *call.constant(1);
  Tensor weight(joined(first_axes(filters.shape(), 2), {sliding.kernel[0], sliding.kernel[1]}),
                filters.precision());
  copy_numbers(filters, weight);
  Weights weights{{"weight", std::make_shared<Tensor>(std::move(weight))}};
  if (call.has_input(2)) {
    weights["bias"] = call.constant(2);
  } else {
    options.push_back({"bias", false});
  }
  return image_layer(call, type, sliding.x, std::move(options), std::move(weights));
}

Operand import_conv(const Call& call) {
  Sliding sliding = read_sliding(call, kernel_in_weight(call));
  absorb_pad(sliding);
  const bool is_same = std::ranges::all_of(std::array{0, 1}, [&](int axis) {
    return sliding.stride[axis] == 1 && sliding.before[axis] == (sliding.reach(axis) - 1) / 2 &&
           sliding.after[axis] == sliding.reach(axis) / 2;
  });
  Options padding;
  if (sliding.is_evenly_padded()) {
    add_pair(padding, "padding", sliding.before, {0, 0});
  } else if (is_same) {
    padding.push_back({"padding", "same"});
  } else {
    refuse_uneven(sliding);
  }
  if (!sliding.padding_mode.empty() && sliding.padding_mode != "zeros") {
    padding.push_back({"padding_mode", sliding.padding_mode});
  }
  return convolution(call, "conv2d", sliding, call.input(1).shape[0], padding);
}

Operand import_conv_transpose(const Call& call) {
  if (call.has("output_shape") || call.text("auto_pad", "").starts_with("SAME")) {
    refuse("it must give its pads, in place of output_shape or auto_pad");
  }
  const Sliding sliding = read_sliding(call, kernel_in_weight(call));
  Pair extra = spatial_pair(sliding.x, call.integers("output_padding"), 0);
  for (const int axis : {0, 1}) extra[axis] += sliding.before[axis] - sliding.after[axis];
  if (std::ranges::min(extra) < 0) refuse_uneven(sliding);
  Options padding;
  add_pair(padding, "padding", sliding.before, {0, 0});
  add_pair(padding, "output_padding", extra, {0, 0});
  const Index channels = element_count({call.input(1).shape[1], call.integer("group", 1)});
  return convolution(call, "conv_transpose2d", sliding, channels, padding);
}

/// ONNX Runtime works out a pooling's SAME padding without the dilation, and crops where the
/// padding is negative. The specification does not, so such a file has no one meaning.
void check_same_pooling(const Call& call, const Sliding& sliding) {
  const std::string automatic = call.text("auto_pad", "");
  if (!automatic.starts_with("SAME")) return;
  for (const int axis : {0, 1}) {
    const Index unused = (sliding.size[axis] - 1) % sliding.stride[axis] + 1 - sliding.reach(axis);
    const Index cropped = automatic == "SAME_UPPER" ? unused / 2 : (unused - 1) / 2;
    if (cropped > 0 || sliding.reach(axis) != sliding.kernel[axis]) {
      refuse(
          "runtimes disagree on its auto_pad with this stride or dilation; give its pads instead");
    }
  }
}

Options pooling_options(const Call& call, const Sliding& sliding) {
  check_same_pooling(call, sliding);
  if (sliding.before != sliding.after) refuse_uneven(sliding);
  Options options;
  add_pair(options, "kernel_size", sliding.kernel);
  add_pair(options, "stride", sliding.stride, sliding.kernel);
  add_pair(options, "padding", sliding.before, {0, 0});
  add_pair(options, "dilation", sliding.dilation, {1, 1});
  if (call.integer("ceil_mode", 0) == 0) return options;
  for (const int axis : {0, 1}) {
    if (!sliding.leaves_rest(axis)) continue;
    // Our layers leave out a window that starts past the input, but to ONNX a Pad's zeros are
    // input.
    const Index start = sliding.start_of_rest(axis) - sliding.size[axis];
    if (!sliding.padding_mode.empty() && start >= 0 && start < sliding.after[axis]) {
      refuse("under ceil_mode, its last window holds nothing but the zeros of the Pad before it");
    }
  }
  options.push_back({"ceil_mode", true});
  return options;
}

Operand import_max_pool(const Call& call) {
  call.ignore({"storage_order"});  // This is for the second output.
  const Sliding sliding = read_sliding(call, call.integers("kernel_shape"));
  return image_layer(call, "max_pool2d", sliding.x, pooling_options(call, sliding));
}

Operand import_average_pool(const Call& call) {
  Sliding sliding = read_sliding(call, call.integers("kernel_shape"));
  const bool skips_padding = call.integer("count_include_pad", 0) == 0 && sliding.before != Pair{};
  absorb_pad(sliding);
  if (!sliding.padding_mode.empty() && sliding.padding_mode != "zeros") {
    refuse("the Pad before it must pad with zeros");
  }
  Options options = pooling_options(call, sliding);
  if (skips_padding) options.push_back({"count_include_pad", false});
  return image_layer(call, "avg_pool2d", sliding.x, std::move(options));
}

}  // namespace

Rules window_rules() {
  return {{"Conv", import_conv},
          {"ConvTranspose", import_conv_transpose},
          {"Pad", import_pad},
          {"MaxPool", import_max_pool},
          {"AveragePool", import_average_pool}};
}

}  // namespace jacana::onnx
