// Products with a constant matrix, as linear layers.

#include "onnx/call.hpp"

namespace jacana::onnx {
namespace {

/// `weight` is [outputs, inputs].
Operand linear(const Call& call, Tensor weight, std::optional<Tensor> bias) {
  Options options{{"out_features", weight.shape()[0]}};
  Weights weights{{"weight", std::make_shared<Tensor>(std::move(weight))}};
  if (bias) {
    weights["bias"] = std::make_shared<Tensor>(*std::move(bias));
  } else {
    options.push_back({"bias", false});
  }
  return call.layer("linear", call.flow(0), std::move(options), std::move(weights));
}

Operand import_matmul(const Call& call) {
  return linear(call, scaled_matrix(*call.constant(1), 1, true), {});
}

Operand import_gemm(const Call& call) {
  if (call.integer("transA", 0) != 0) refuse("it transposes its input, which mixes the samples");
  Tensor weight =
      scaled_matrix(*call.constant(1), call.number("alpha", 1), call.integer("transB", 0) == 0);
  const double beta = call.number("beta", 1);
  if (!call.has_input(2)) return linear(call, std::move(weight), {});
  const Index outputs = weight.shape()[0];
  Tensor bias({outputs}, weight.precision());
  copy_numbers(scaled_matrix(expanded(*call.constant(2), {1, outputs}), beta, false), bias);
  return linear(call, std::move(weight), std::move(bias));
}

}  // namespace

Rules product_rules() { return {{"Gemm", import_gemm}, {"MatMul", import_matmul}}; }

}  // namespace jacana::onnx
