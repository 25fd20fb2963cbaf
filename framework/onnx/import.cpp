#include "onnx/import.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/text.hpp"
#include "config/yaml.hpp"
#include "nn/model.hpp"
#include "onnx/call.hpp"
#include "onnx/file.hpp"
#include "onnx/inputs.hpp"

namespace jacana::onnx {
namespace {

struct RuleBook {
  RuleBook() {
    for (const auto rules :
         {norm_rules, product_rules, resampling_rules, shape_rules, window_rules}) {
      on_flows.merge(rules());
    }
  }

  Rules on_constants = constant_rules();
  Rules on_flows = arithmetic_rules();
};

const RuleBook& rule_book() {
  static const RuleBook book;
  return book;
}

void refuse_unknown_operators(const Document& document) {
  const std::vector<std::string> known = imported_operators();
  std::set<std::string> unknown;
  for (const Operator& operation : document.operators) {
    if (!std::ranges::binary_search(known, operation.type)) unknown.insert(operation.type);
  }
  if (unknown.empty()) return;
  refuse("no layer stands for these operators: {}; {}", join({unknown.begin(), unknown.end()}),
         usual_remedy);
}

std::vector<NamedStep> add_inputs(const Document& document, Index batch, Translation& translation) {
  std::vector<NamedStep> inputs;
  for (const Port& input : document.inputs) {
    Shape shape = *input.shape;
    const Index declared = translation.batch_is_free ? free_length : batch;
    const bool is_batched = holds_batch(input, declared);
    if (is_batched) shape[0] = batch;
    if (input.type == ElementType::float64) translation.precision = Precision::float64;
    const Step* step = translation.steps.add_unchecked({.shape = sample_shape_of(input, declared)});
    translation.values[input.name] = {
        .step = step, .shape = shape, .type = *input.type, .batch = is_batched ? batch : 1};
    inputs.push_back({input.name, step});
  }
  return inputs;
}

/// Layers compute in floating point, so they neither round a quotient nor wrap around.
void check_whole_numbers(const std::string& operation, ElementType type) {
  static const std::set<std::string> only_picking{
      "Cast",  "Clip",    "Concat",  "Expand",    "Flatten",   "Gather",          "Identity",
      "Max",   "MaxPool", "Min",     "Pad",       "Relu",      "Reshape",         "Shape",
      "Slice", "Split",   "Squeeze", "Transpose", "Unsqueeze", "RandomNormalLike"};
  static const std::set<std::string> staying_whole{"Abs", "Add",       "MatMul", "Mul",
                                                   "Neg", "ReduceSum", "Sub"};
  const bool is_wide = type == ElementType::int32 || type == ElementType::int64;
  if (is_integral(type) && !only_picking.contains(operation) &&
      !(is_wide && staying_whole.contains(operation))) {
    refuse("it computes in {}, but layers compute in floating point; cast its input to float first",
           to_string(type));
  }
}

/// The first input that depends on the model's inputs, or null.
const Operand* first_flow(const Operator& operation, const Translation& translation) {
  // Where's condition says nothing about its result.
  for (size_t i = operation.type == "Where" ? 1 : 0; i < operation.inputs.size(); ++i) {
    if (operation.inputs[i].empty()) continue;
    const Operand& input = translation.value(operation.inputs[i]);
    if (input.step != nullptr) return &input;
  }
  return nullptr;
}

Operand first_output_of(const Call& call) {
  const Operand* flow = first_flow(call.operation(), call.translation());
  const bool folds = flow == nullptr && call.type() != "Shape";
  const Rules& rules = folds ? rule_book().on_constants : rule_book().on_flows;
  const auto rule = rules.find(call.type());
  if (rule == rules.end()) {
    refuse("it is imported only where it {} on the model's inputs",
           folds ? "depends" : "does not depend");
  }
  if (flow != nullptr) check_whole_numbers(call.type(), flow->type);
  Operand result = rule->second(call);
  if (flow != nullptr && result.step != nullptr) {
    result.type = call.type() == "Cast" ? cast_type(call) : flow->type;
  }
  // In the first opsets, these allowed an operator to work in place, and to broadcast at all.
  if (call.translation().opset < 7) call.ignore({"consumed_inputs", "broadcast"});
  call.finish();
  return result;
}

void translate(const Operator& operation, Translation& translation) {
  const Call call(translation, operation);
  try {
    translation.values[operation.outputs[0]] = first_output_of(call);
  } catch (const OperatorError&) {
    throw;
  } catch (const InputError& error) {
    throw OperatorError(call.located(error.what()));
  }
  for (const std::string& name : operation.outputs) {
    if (!translation.values.contains(name) && !name.empty()) {
      const std::string obstacle = call.located("only its first output has a layer");
      translation.values[name] = {.step = translation.steps.add_unchecked({.obstacle = obstacle})};
    }
    translation.producers[name] = &operation;
  }
}

config::Node with_integer_inputs(const config::Node& model, const std::vector<Port>& inputs) {
  std::vector<config::Node> names;
  for (const Port& input : inputs) {
    if (is_integral(*input.type)) names.emplace_back(input.name);
  }
  if (names.empty()) return model;
  std::vector<config::Entry> entries = model.entries();
  entries.insert(entries.begin() + 1, {"integer_inputs", config::Node::list(std::move(names))});
  return config::Node::map(std::move(entries));
}

/// The layers that stand for the graph when it is given this many samples. `translation` has the
/// initializers and nothing else yet.
Imported import_for_batch(const Document& document, Translation translation, Index batch) {
  const std::vector<NamedStep> inputs = add_inputs(document, batch, translation);
  for (const Operator& operation : document.operators) translate(operation, translation);

  std::vector<NamedStep> outputs;
  for (const Port& output : document.outputs) {
    const Operand& value = translation.value(output.name);
    if (value.step == nullptr) refuse("the output \"{}\" depends on no input", output.name);
    if (!translation.batch_is_free && value.batch > 1 && value.shape[0] != value.batch) {
      refuse("the output \"{}\" mixes the samples into {} rows; export with a batch of one",
             output.name, value.shape[0]);
    }
    outputs.push_back({output.name, value.step});
  }
  Layout layout = translation.steps.lay_out(inputs, outputs);
  config::Node config;
  if (translation.precision == Precision::float64) config = config.with("precision", "float64");
  config = config.with("model", with_integer_inputs(layout.model, document.inputs));
  // The names may still clash, and no command would take such a config.
  const Model checked(config);
  Imported imported{config, translation.precision, std::move(layout.weights)};
  for (const Port& output : document.outputs) imported.outputs.push_back(output.name);
  return imported;
}

bool are_same(const Imported& a, const Imported& b) {
  const auto same_numbers = [&](const auto& weight) {
    const ConstFloatSpan numbers(*weight.second);
    return std::memcmp(numbers.data(), b.weights.at(weight.first)->data(), numbers.bytes()) == 0;
  };
  return config::to_yaml(a.config) == config::to_yaml(b.config) &&
         std::ranges::all_of(a.weights, same_numbers);
}

/// A batch of one would hide that samples mix, and a single size that a result depends on it, as
/// x / len(x) does. So two sizes stand in for a free one, and must give the same layers.
Imported import_for_any_batch(const Document& document, const Translation& start) {
  constexpr Index few = 2;
  constexpr Index more = 11;
  Imported imported = import_for_batch(document, start, few);
  if (!are_same(imported, import_for_batch(document, start, more))) {
    refuse("a sample's result depends on the size of its batch; export with a fixed batch of one");
  }
  return imported;
}

}  // namespace

Imported import_layers(const Document& document, Index batch) {
  refuse_unknown_operators(document);
  Translation start{.opset = document.opset, .batch_is_free = batch == free_length};
  for (const auto& [name, array] : document.initializers) {
    start.values[name] = constant_operand(array);
  }
  if (start.batch_is_free) return import_for_any_batch(document, start);
  return import_for_batch(document, start, batch);
}

std::vector<std::string> imported_operators() {
  std::set<std::string> types;
  for (const Rules* rules : {&rule_book().on_constants, &rule_book().on_flows}) {
    for (const auto& [type, rule] : *rules) types.insert(type);
  }
  return {types.begin(), types.end()};
}

}  // namespace jacana::onnx
