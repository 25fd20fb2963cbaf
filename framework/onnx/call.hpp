#pragma once

// What the rules that import each operator work with.

#include <functional>

#include "base/float_span.hpp"
#include "base/shape.hpp"
#include "onnx/meanings.hpp"
#include "onnx/steps.hpp"

namespace jacana::onnx {

constexpr std::string_view usual_remedy =
    "export the model without that part, or write its config by hand and give its state dict to "
    "--weights";

/// What a name in an ONNX graph stands for: a step's value, or else a constant.
struct Operand {
  const Step* step = nullptr;
  std::shared_ptr<const Tensor> constant;
  /// As the file has it, so with the batch axis in front unless the graph has dropped that.
  Shape shape;
  /// As the file has it. Layers compute in the model's precision, whatever this is.
  ElementType type = ElementType::float32;
  /// How many samples lie along the first axis, one after the other. It is 1 for an input that has
  /// no batch axis, and for all that follows from such inputs alone.
  Index batch = 1;

  [[nodiscard]] Index rank() const { return std::ssize(shape); }
  /// How many of a step's axes come before those of a sample: 1, or 0 where the file has dropped
  /// the batch axis or merged it with the next.
  [[nodiscard]] Index batch_axes() const { return rank() - std::ssize(step->shape); }
  /// Refuses unless working along this axis keeps the samples apart.
  void check_within_sample(Index axis) const;
  /// The number that fills a constant, if its elements are all the same.
  [[nodiscard]] std::optional<double> number() const;
};

Operand constant_operand(Tensor numbers, ElementType type);
Operand constant_operand(const Array& array);

/// An import under way.
struct Translation {
  Index opset = 0;
  /// Whether the file takes a batch of any size, for which the inputs have a stand-in.
  bool batch_is_free = false;
  Precision precision = Precision::float32;
  Steps steps;
  std::map<std::string, Operand> values;
  std::map<std::string, const Operator*> producers;

  /// Refuses a name that nothing has defined so far.
  [[nodiscard]] const Operand& value(const std::string& name) const;
};

using Options = std::vector<config::Entry>;

/// One operator that is being turned into layers.
class Call : public OperatorReader {
 public:
  Call(Translation& translation, const Operator& operation)
      : OperatorReader(operation), translation_(translation) {}

  [[nodiscard]] Translation& translation() const { return translation_; }

  [[nodiscard]] const Operand& input(size_t number) const;
  /// An input that must be computed from the model's inputs.
  [[nodiscard]] const Operand& flow(size_t number) const;
  [[nodiscard]] const Shape& shape(size_t number) const override { return input(number).shape; }
  [[nodiscard]] const std::shared_ptr<const Tensor>& constant(size_t number) const override;
  [[nodiscard]] double number(const std::string& key, double fallback) const;

  /// Adds a layer that reads `x`.
  [[nodiscard]] Operand layer(const std::string& type, const Operand& x, Options options = {},
                              Weights weights = {}) const;
  /// The value of a step that has a batch axis if `like` has.
  [[nodiscard]] static Operand value_of(const Step* step, const Operand& like);
  /// A value that only certain operators can read. `limit` says which.
  [[nodiscard]] Operand pending(Step step, const Operand& like, const std::string& limit) const;
  /// `x` with this shape for each sample.
  [[nodiscard]] Operand view(const Operand& x, const Shape& sample) const;
  /// `x` under a whole shape, batch axis included.
  [[nodiscard]] Operand with_shape(const Operand& x, const Shape& shape) const;

  /// The shortest decimal that is this number in the model's precision.
  [[nodiscard]] double tidy(double number) const;
  /// The message for a problem with this operator.
  [[nodiscard]] std::string located(std::string_view problem) const;

 private:
  Translation& translation_;
};

/// Returns an operator's first output. A rule for one with several stores the others itself.
using Rule = std::function<Operand(const Call&)>;
using Rules = std::map<std::string, Rule>;

/// `matrix` times `factor`, and transposed if asked. Refuses any other rank than 2.
Tensor scaled_matrix(const Tensor& matrix, double factor, bool transposed);

/// `tensor` repeated to fill `shape`.
Tensor expanded(const Tensor& tensor, const Shape& shape);

/// For operators whose inputs are all constants.
Rules constant_rules();
// For all others.
Rules arithmetic_rules();
Rules norm_rules();
Rules product_rules();
Rules resampling_rules();
Rules shape_rules();
Rules window_rules();

}  // namespace jacana::onnx
