#include "nn/sample_graph.hpp"

#include "nn/functional/functional.hpp"
#include "tests/cases/models/model_example.hpp"
#include "tests/nn/stored_graph.hpp"
#include "tests/support/mutation.hpp"
#include "tests/support/testing.hpp"

namespace jacana::testing {
namespace {

constexpr const char* version_1_graph = "tests/fuzz/seeds/graph/version-1";

/// Has every kind of node that a text can hold.
std::string graph_of_every_node() {
  using enum Parameter::Role;
  SampleGraph sample;
  const auto weight = [&](const char* name, const Shape& shape, Parameter::Role role = trained) {
    return sample.parameter({.name = name, .shape = shape, .role = role});
  };
  const Value ramp = reshape(iota(sample.graph(), 40), {1, 2, 4, 5});
  Value x = sin(ramp * sample.input({2, 4, 5}));
  const Value tokens = sample.input({3});
  const Value kernel = weight("kernel", {2, 1, 2, 3});
  x = conv(x, kernel, {{.before = 1}, {.stride = 2, .before = 1, .after = 2}}, 2);
  x = sample.batch_norm({x, weight("gain", {2}), weight("bias", {2}, frozen),
                         weight("mean", {2}, statistic), weight("var", {2}, statistic)});
  x = conv_transpose(sample.name("inner", x), kernel, {{.stride = 2}, {.after = 1}}, 2);
  x = max_pool(x, {{.kernel = 2, .stride = 2}, {.kernel = 2}}, false);
  x = softmax(pad(softplus(x, 2), -1, 1, 0, PadMode::reflect), -2);
  x = concat({permute(x, {0, 3, 1, 2}), detach(permute(x, {0, 3, 1, 2})) * 0.1}, 2);
  x = matmul(index_select(slice(x, 1, 1, 3), 2, tokens), weight("matrix", {4, 2}));
  x = scatter_add(reshape(x, {3, 4}), tokens, 2) * (2 + sample.dropout_mask({2, 4}, 0));
  sample.set_output(x + broadcast(sum(x, {1}), {2, 4}));
  return sample.text();
}

double sum_of_squares(const Tensor& numbers) {
  double total = 0;
  for (Index i = 0; i < numbers.size(); ++i) total += numbers[i] * numbers[i];
  return total;
}

TEST_CASE("a graph's text reads back as the same graph") {
  const std::string text = graph_of_every_node();
  CHECK(SampleGraph(text).text() == text);
}

TEST_CASE("a graph that version 1 stored means what it did") {
  const std::vector<Tensor> stored = run_stored_graph(file_content(version_1_graph));
  const std::vector<Tensor> built = run_stored_graph(graph_of_every_node());
  for (const int i : {0, 1}) {
    CHECK(sum_of_squares(built[i]) > 0);
    CHECK(sum_of_squares(stored[i]) == doctest::Approx(sum_of_squares(built[i])).epsilon(1e-12));
  }
}

TEST_CASE("a damaged graph is refused, with its node") {
  const std::string input = R"({"op":"input","shape":[4]})"
                            "\n";
  const std::vector<std::array<const char*, 2>> lines{
      {R"({"op":"tanh","in":[1]})", "1 is no earlier node"},
      {R"({"op":"tanh","in":[-1]})", "-1 is no earlier node"},
      {R"({"op":"add","in":[0]})", "expected 2 arguments"},
      {R"({"op":"system","in":[0]})", "unknown operation"},
      {R"({"op":"slice","in":[0],"axis":0,"start":2,"stop":9})", "node 1"},
      {R"({"op":"permute","in":[0],"axes":[7]})", "node 1"},
      {R"({"op":"broadcast","in":[0],"shape":[4000000000,4000000000,4]})", "node 1"},
      {R"({"op":"literal","shape":[100000,100000],"bits":32,"data":""})", "constant numbers"},
      {R"({"op":"literal","shape":[2],"bits":32,"data":"AAAA"})", "does not fill"},
      {R"({"op":"literal","shape":[2],"bits":32,"data":"AAщA"})", "not Base64"},
      {R"({"op":"gather","in":[0,0,0],"axis":0})", "must be literals"},
      {R"({"op":"reshape","in":[0],"shape":[[[[4]]]]})", "nested too deeply"},
      {R"({"op":"tanh","in":[0]})", "ends before its output"}};
  for (const auto& [line, advice] : lines) {
    const std::string text = input + line;
    CHECK_MESSAGE(contains(refusal([&] { SampleGraph{text}; }), advice), text);
  }
}

TEST_CASE("a mutated graph runs, or is refused") {
  const std::string text = file_content(version_1_graph);
  int refused = 0;
  for (int seed = 0; seed < 150; ++seed) {
    refused += refusal([&] { run_stored_graph(mutated(text, seed)); }).empty() ? 0 : 1;
  }
  CHECK(refused > 75);
}

TEST_CASE("an input that indexes a table may hold only that table's rows") {
  const auto rows_allowed = [](const std::function<Value(Value)>& index_from) {
    SampleGraph sample;
    const Value indices = index_from(reshape(sample.input({3}), {1, 3}));
    sample.set_output(index_select(sample.parameter({"table", {7, 2}}), 0, indices));
    const Model model(config::Node::map({{"model", sample.model_config({{"x", {3}}}, {"x"})}}));
    return model.class_count("x");
  };
  CHECK(rows_allowed([](Value x) { return x; }) == 7);
  CHECK(rows_allowed([](Value x) { return x + 7 * greater(constant(x, 0), x); }) == 7);
  CHECK(rows_allowed([](Value x) { return x - 10; }) == 0);
}

}  // namespace
}  // namespace jacana::testing
