// Operators that normalise: the norms, and softmax.

#include <algorithm>

#include "graph/primitives.hpp"
#include "onnx/call.hpp"

namespace jacana::onnx {
namespace {

/// The input of an operator that takes its second axis for the channels.
const Operand& with_channels(const Call& call) {
  const Operand& x = call.flow(0);
  if (x.batch_axes() != 1 || x.rank() < 2) refuse("its input has no batch and channel axes");
  return x;
}

Options with_eps(const Call& call, Options options) {
  constexpr double usual = 1e-5;
  const double eps = call.number("epsilon", usual);
  if (static_cast<float>(eps) != static_cast<float>(usual)) options.push_back({"eps", eps});
  return options;
}

Operand import_batch_norm(const Call& call) {
  // Each generation of opsets says so in its own way.
  const Index opset = call.translation().opset;
  const std::vector<std::string>& outputs = call.operation().outputs;
  const bool trains = opset < 7    ? call.integer("is_test", 0) == 0
                      : opset < 14 ? std::ssize(outputs) - std::ranges::count(outputs, "") > 1
                                   : call.integer("training_mode", 0) != 0;
  if (trains) refuse("it is in training mode; call model.eval() before exporting");
  if (call.integer("spatial", 1) == 0 && call.flow(0).rank() > 2) {
    refuse("it has statistics for each element, but batch_norm has them for each channel");
  }
  call.ignore({"momentum"});  // It acts in training only.
  return call.layer("batch_norm", with_channels(call), with_eps(call, {}),
                    {{"weight", call.constant(1)},
                     {"bias", call.constant(2)},
                     {"running_mean", call.constant(3)},
                     {"running_var", call.constant(4)}});
}

Operand group_norm(const Call& call, const Operand& x, Index groups, const Tensor& gain,
                   const Tensor& bias) {
  const Shape shape{x.step->shape[0]};
  return call.layer("group_norm", x, with_eps(call, {{"num_groups", groups}}),
                    {{"weight", std::make_shared<Tensor>(expanded(gain, shape))},
                     {"bias", std::make_shared<Tensor>(expanded(bias, shape))}});
}

Operand import_instance_norm(const Call& call) {
  const Operand& x = with_channels(call);
  const Index groups = x.shape[1];
  // PyTorch writes group_norm as a plain instance norm of a view with a channel for each group.
  if (x.step->type == "view" && call.input(1).number() == 1.0 && call.input(2).number() == 0.0) {
    const Operand source = Call::value_of(x.step->inputs[0], x);
    if (source.rank() > 1 && source.shape[1] % groups == 0) {
      const Tensor one({}, std::array{1.0});
      return call.view(group_norm(call, source, groups, one, Tensor(Shape{})), x.step->shape);
    }
  }
  return group_norm(call, x, groups, *call.constant(1), *call.constant(2));
}

Operand import_group_norm(const Call& call) {
  if (call.integer("stash_type", 1) != 1) refuse("its stash_type must be float32");
  return group_norm(call, with_channels(call), call.integer("num_groups", 1), *call.constant(1),
                    *call.constant(2));
}

Rule softmax_rule(const std::string& type) {
  return [type](const Call& call) {
    const Operand& x = call.flow(0);
    // Before opset 13, all axes from `axis` on count as one.
    const bool flattens = call.translation().opset < 13;
    const Index axis = checked_axis(x.shape, call.integer("axis", flattens ? 1 : -1));
    x.check_within_sample(axis);
    const Shape rest = without_first(x.shape, axis);
    if (element_count(rest) != element_count(x.step->shape)) {
      refuse("it works on axis {} of {}, but {} works on the first axis of a sample", axis,
             to_string(x.shape), type);
    }
    const Operand rows = call.view(x, flattens ? Shape{element_count(rest)} : rest);
    return call.view(call.layer(type, rows), x.step->shape);
  };
}

}  // namespace

Rules norm_rules() {
  return {{"BatchNormalization", import_batch_norm},
          {"InstanceNormalization", import_instance_norm},
          {"GroupNormalization", import_group_norm},
          {"Softmax", softmax_rule("softmax")},
          {"LogSoftmax", softmax_rule("log_softmax")}};
}

}  // namespace jacana::onnx
