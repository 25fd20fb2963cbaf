// A SampleGraph as text: one JSON object for each node, which names its arguments by their lines,
// from 0. Strangers send such files. So a node can name earlier lines only, which rules out cycles,
// and is read by the same checked function that a layer would call, never added as it stands.

#include <yaml-cpp/binary.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/indices.hpp"
#include "base/text.hpp"
#include "graph/primitives.hpp"
#include "io/json.hpp"
#include "nn/sample_graph.hpp"

namespace jacana {
namespace {

constexpr Index max_nodes = 200'000;
constexpr size_t max_node_axes = 24;
/// Of all literals together, since they are unpacked before any memory is planned.
constexpr Index max_literal_elements = Index{1} << 26;

constexpr std::array<std::string_view, 3> role_names{"trained", "frozen", "statistic"};

// Writing

/// Float32 where that loses nothing.
Tensor in_least_precision(const Tensor& numbers) {
  Tensor floats(numbers.shape());
  copy_numbers(numbers, floats);
  for (Index i = 0; i < numbers.size(); ++i) {
    if (floats[i] != numbers[i] && !std::isnan(numbers[i])) return numbers;
  }
  return floats;
}

Json literal_fields(const Tensor& literal) {
  const Tensor numbers = in_least_precision(literal);
  const auto bytes = static_cast<uLong>(ConstFloatSpan(numbers).bytes());
  uLongf size = compressBound(bytes);
  std::vector<unsigned char> deflated(size);
  if (compress(deflated.data(), &size, static_cast<const Bytef*>(numbers.data()), bytes) != Z_OK) {
    throw std::bad_alloc();
  }
  return {{"shape", numbers.shape()},
          {"bits", 8 * bytes_of(numbers.precision())},
          {"data", YAML::EncodeBase64(deflated.data(), size)}};
}

Json placeholder_fields(const SampleGraph::Placeholder& placeholder, const Shape& shape) {
  if (const auto* parameter = std::get_if<Parameter>(&placeholder)) {
    Json fields{{"op", "parameter"},
                {"name", parameter->name},
                {"shape", shape},
                {"role", role_names[static_cast<int>(parameter->role)]}};
    if (!parameter->tied.empty()) fields["tied"] = parameter->tied;
    return fields;
  }
  if (const auto* norm = std::get_if<SampleGraph::BatchNorm>(&placeholder)) {
    return {{"op", "batch_norm"}, {"eps", norm->eps}, {"momentum", norm->momentum}};
  }
  if (const auto* mask = std::get_if<SampleGraph::DropoutMask>(&placeholder)) {
    return {{"op", "dropout_mask"}, {"shape", shape}, {"p", mask->p}};
  }
  return {{"shape", shape}};
}

/// What a node's line holds besides its arguments.
Json fields_of(const SampleGraph& graph, Value value) {
  const Node& node = node_of(value);
  const Attributes& attributes = node.attributes;
  const auto& [kernel, stride, padding, dilation, groups] = attributes.geometry;
  switch (node.op) {
    case Op::input: return placeholder_fields(graph.placeholder(value), node.shape);
    // As text, since JSON has no infinity.
    case Op::constant: return {{"number", fmt::format("{}", attributes.number)}};
    case Op::literal: return literal_fields(value.graph().numbers_of(node));
    case Op::named: return {{"name", graph.name_of(value)}};
    case Op::pointwise: return {{"op", row_of(attributes.function).name}};
    case Op::detach:
    case Op::take:
    case Op::matmul: return Json::object();
    case Op::reshape:
    case Op::broadcast:
    case Op::sum:
    case Op::reduce_max: return {{"shape", node.shape}};
    case Op::permute: return {{"axes", whole_permutation(node)}};
    case Op::slice:
      return {{"axis", attributes.axis},
              {"start", attributes.start},
              {"stop", attributes.start + value.length(attributes.axis)}};
    case Op::concat:
    case Op::gather: return {{"axis", attributes.axis}};
    case Op::scatter_add: return {{"length", value.length(-2)}};
    case Op::pool_take:
      return {{"op", "max_pool"}, {"kernel", kernel}, {"stride", stride}, {"padding", padding}};
    case Op::conv:
    case Op::conv_transpose:
      return {{"stride", stride},
              {"padding", padding},
              {"dilation", dilation},
              {"groups", groups},
              {"size", Pair{value.length(-2), value.length(-1)}}};
    case Op::uniform:
    case Op::normal:
    case Op::pool_choice:
    case Op::scatter:
    case Op::pool_put:
    case Op::all_reduce:
    case Op::conv_weight:
    case Op::copy:
    case Op::pack: break;
  }
  fail("a stored graph cannot hold {}", row_of(node.op).name);
}

}  // namespace

std::string SampleGraph::text() const {
  std::string text;
  ValueMap<Index> lines;
  Index literal_elements = 0;
  const auto write = [&](const char* op, const std::vector<Value>& arguments, const Json& fields) {
    Json line{{"op", op}};
    for (const Value argument : arguments) line["in"].push_back(lines.at(argument));
    line.update(fields);
    text += line.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
  };
  for (const Value value : nodes()) {
    const Op op = node_of(value).op;
    if (op == Op::pool_choice) continue;  // max_pool makes it again
    std::vector<Value> arguments = arguments_of(value);
    if (op == Op::pool_take) arguments.pop_back();
    if (op == Op::literal) literal_elements += element_count(value.shape());
    write(row_of(op).name, arguments, fields_of(*this, value));
    lines.emplace(value, std::ssize(lines));
  }
  if (std::ssize(lines) >= max_nodes || literal_elements > max_literal_elements) {
    refuse("a graph may have {} operations and {} constant numbers, but this has {} and {}",
           format_count(max_nodes), format_count(max_literal_elements),
           format_count(std::ssize(lines)), format_count(literal_elements));
  }
  write("output", {output_}, Json::object());
  return text;
}

// Reading

class SampleGraph::Reader {
 public:
  explicit Reader(SampleGraph& result) : result_(result) {}

  void read(std::string_view text) {
    if (std::ssize(values_) == max_nodes) refuse("a graph may have {} nodes", max_nodes);
    if (result_.output_) refuse("nothing may follow the output");
    // Copying a value recurses, so nesting is cut short while it is parsed.
    line_ = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > 2) refuse("its lists are nested too deeply");
      return true;
    });
    arguments_.clear();
    for (const Index number : line_.contains("in") ? integers("in") : Shape()) {
      if (number < 0 || number >= std::ssize(values_)) refuse("{} is no earlier node", number);
      arguments_.push_back(values_[number]);
    }
    values_.push_back(node(line_.at("op").get<std::string>()));
    if (values_.back().shape().size() > max_node_axes) refuse("it has too many axes");
  }

 private:
  /// Its arguments, of which there must be `count`.
  const std::vector<Value>& in(size_t count) const {
    if (arguments_.size() != count) {
      refuse("expected {} arguments, but got {}", count, arguments_.size());
    }
    return arguments_;
  }

  static Index whole(const Json& item) {
    if (!item.is_number_integer() || std::abs(item.get<double>()) > max_elements) {
      refuse("expected a whole number of at most {}", max_elements);
    }
    return item.get<Index>();
  }
  Index integer(const char* key) const { return whole(line_.at(key)); }

  Shape integers(const char* key) const {
    if (!line_.at(key).is_array()) refuse("expected a list as \"{}\"", key);
    Shape all;
    for (const Json& item : line_.at(key)) all.push_back(whole(item));
    return all;
  }

  Pair pair(const char* key) const {
    const Shape both = integers(key);
    if (both.size() != 2 || std::ranges::min(both) < 0 || std::ranges::max(both) > max_positions) {
      refuse("expected two numbers from 0 to {} as \"{}\"", max_positions, key);
    }
    return {both[0], both[1]};
  }

  Shape shape() const {
    Shape lengths = integers("shape");
    if (element_count(lengths) == 0) refuse("the shape {} is empty", to_string(lengths));
    return lengths;
  }

  Value node(const std::string& op) {
    if (op == "input") return result_.input(shape());
    if (op == "parameter") return parameter();
    if (op == "batch_norm") {
      return result_.batch_norm({in(5)[0], in(5)[1], in(5)[2], in(5)[3], in(5)[4], line_.at("eps"),
                                 line_.at("momentum")});
    }
    if (op == "dropout_mask") return result_.dropout_mask(shape(), line_.at("p"));
    if (op == "named") return result_.name_sample(line_.at("name"), in(1)[0]);
    if (op == "output") return result_.output_ = in(1)[0];
    if (op == "constant") return constant();
    if (op == "literal") return literal();
    if (op == "detach") return detach(in(1)[0]);
    if (op == "reshape") return reshape(in(1)[0], shape());
    if (op == "broadcast") return broadcast(in(1)[0], shape());
    if (op == "permute") return permute(in(1)[0], integers("axes"));
    if (op == "slice") return slice(in(1)[0], integer("axis"), integer("start"), integer("stop"));
    if (op == "concat") return concat(arguments_, integer("axis"));
    if (op == "sum") return sum(in(1)[0], reduced_axes());
    if (op == "reduce_max") return reduce_max(in(1)[0], reduced_axes());
    if (op == "gather") return gathered();
    if (op == "take") return take(in(2)[0], in(2)[1]);
    if (op == "scatter_add") return scatter_add(in(2)[0], in(2)[1], integer("length"));
    if (op == "matmul") return matmul(in(2)[0], in(2)[1]);
    if (op == "conv" || op == "conv_transpose") return convolution(op == "conv");
    if (op == "max_pool") {
      return max_pool2d(in(1)[0], {pair("kernel"), pair("stride"), pair("padding")});
    }
    // The derivative of softplus holds only for constant settings.
    if (op == "softplus") return softplus(in(3)[0], constant_in(in(3)[1]).value_or(0));
    for (const FunctionRow& row : function_table) {
      if (op == row.name) return pointwise(row.function, in(row.arguments));
    }
    refuse("unknown operation \"{}\"", op);
  }

  Value parameter() {
    const auto* const role = std::ranges::find(role_names, line_.at("role").get<std::string>());
    if (role == role_names.end()) refuse("expected trained, frozen or statistic as the role");
    return result_.parameter({.name = line_.at("name"),
                              .shape = shape(),
                              .role = static_cast<Parameter::Role>(role - role_names.begin()),
                              .tied = line_.value("tied", std::vector<std::string>())});
  }

  Value constant() const {
    const std::string text = line_.at("number");
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size()) refuse("expected a number");
    return result_.graph_.constant(number);
  }

  Value literal() {
    literal_elements_ += element_count(shape());
    if (literal_elements_ > max_literal_elements) {
      refuse("a graph may have {} constant numbers", format_count(max_literal_elements));
    }
    const std::string data = line_.at("data");
    // yaml-cpp 0.7 looks each letter up as a signed number, and so reads outside its table.
    if (std::ranges::any_of(data, [](unsigned char letter) { return letter > 127; })) {
      refuse("its data is not Base64");
    }
    const std::vector<unsigned char> deflated = YAML::DecodeBase64(data);
    Tensor numbers(shape(), integer("bits") == 32 ? Precision::float32 : Precision::float64);
    const auto expected = static_cast<uLongf>(ConstFloatSpan(numbers).bytes());
    uLongf size = expected;
    if (uncompress(static_cast<Bytef*>(numbers.data()), &size, deflated.data(), deflated.size()) !=
            Z_OK ||
        size != expected) {
      refuse("its data does not fill the shape {}", to_string(shape()));
    }
    return result_.graph_.literal(numbers);
  }

  Shape reduced_axes() const {
    const Shape kept = shape();
    if (std::ssize(kept) != in(1)[0].rank()) refuse("a reduction keeps the number of axes");
    Shape axes;
    for (Index axis = 0; axis < std::ssize(kept); ++axis) {
      if (kept[axis] == 1) axes.push_back(axis);
    }
    return axes;
  }

  /// Kernels trust a gather's positions, so they must be known, and are checked here.
  Value gathered() const {
    const Node& positions = node_of(in(3)[1]);
    if (positions.op != Op::literal || node_of(in(3)[2]).op != Op::literal) {
      refuse("the positions and weights of a gather must be literals");
    }
    const Index length = std::min(in(3)[0].length(integer("axis")), max_positions);
    const Tensor& numbers = result_.graph_.numbers_of(positions);
    for (Index i = 0; i < numbers.size(); ++i) {
      if (!is_index(numbers[i], length)) refuse("there is no position {}", numbers[i]);
    }
    return gather(in(3)[0], integer("axis"), in(3)[1], in(3)[2]);
  }

  /// The result's size says how much padding there is at the far end.
  Value convolution(bool is_plain) const {
    ConvOptions options{pair("stride"), pair("padding"), pair("dilation"), integer("groups")};
    const Pair size = pair("size");
    for (const int i : {0, 1}) {
      const Index length = in(2)[0].length(i - 2);
      const Index span = element_count({options.dilation[i], in(2)[1].length(i - 2) - 1}) + 1;
      const Index covered = element_count({(is_plain ? size[i] : length) - 1, options.stride[i]}) +
                            span - 2 * options.padding[i];
      options.extra[i] = is_plain ? std::max<Index>(covered - length, 0) : size[i] - covered;
    }
    return (is_plain ? conv2d : conv_transpose2d)(in(2)[0], in(2)[1], options);
  }

  SampleGraph& result_;
  std::vector<Value> values_;
  Index literal_elements_ = 0;
  Json line_;
  std::vector<Value> arguments_;
};

SampleGraph::SampleGraph(std::string_view text) {
  Reader reader(*this);
  for (Index number = 0; !text.empty(); ++number) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    const auto refuse_node = [&](const char* cause) {
      refuse("node {} of the graph is damaged: {}; import the model again", number, cause);
    };
    try {
      reader.read(text.substr(0, end));
    } catch (const InputError& error) {
      refuse_node(error.what());
    } catch (const Json::exception& error) {
      refuse_node(error.what());
    }
    text.remove_prefix(end);
  }
  if (!output_) refuse("the graph ends before its output; import the model again");
}

}  // namespace jacana
