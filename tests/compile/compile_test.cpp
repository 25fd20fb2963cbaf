#include "autodiff/autodiff.hpp"
#include "backends/cpu/backend.hpp"
#include "compile/evaluate.hpp"
#include "compile/instance.hpp"
#include "compile/placement.hpp"
#include "graph/primitives.hpp"
#include "tests/cases/example.hpp"
#include "tests/support/poisoned_backend.hpp"
#include "tests/support/testing.hpp"

namespace jacana::testing {
namespace {

/// Computes each node in a program of its own, so that nothing is fused, viewed or reused.
std::vector<Tensor> unplanned(Example& example, const std::vector<Value>& outputs) {
  const auto backend = reference_backend(Precision::float64);
  ValueMap<Tensor> known;
  for (const Value value : ancestors(outputs)) {
    const Node& node = node_of(value);
    if (node.inputs.empty()) {
      known[value] =
          node.op == Op::input ? example.numbers_of(value) : evaluate(*backend, {value}, {})[0];
      continue;
    }
    Graph graph;
    std::vector<Value> inputs;
    std::vector<std::pair<Value, Tensor>> numbers;
    for (const Value input : node.inputs) {
      inputs.push_back(graph.input(input.shape()));
      numbers.emplace_back(inputs.back(), known.at(input));
    }
    const Value alone = graph.add(node.op, inputs, node.shape, node.attributes);
    known[value] = evaluate(*backend, {alone}, numbers)[0];
  }
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Value output : outputs) results.push_back(known.at(output));
  return results;
}

/// A tangle of operations on images of one shape, in which values are used several times.
std::vector<Value> random_graph(Example& example) {
  const Shape shape{example.between(1, 2), 4, 6, 6};
  std::vector<Value> values{example.variable(shape), example.variable(shape)};
  const auto any = [&] { return values[example.between(0, std::ssize(values) - 1)]; };
  const auto next = [&](Value a, Value b) {
    switch (example.between(0, 12)) {
      case 0: return tanh(a) * b;
      case 1: return a - sigmoid(b);
      case 2: return conv2d(a, example.variable({4, 4, 3, 3}, -0.3, 0.3), {.padding = {1, 1}});
      case 3: return transposed(a) + example.variable({4, 1, 1});
      case 4: return concat({slice(a, 1, 1, 4), slice(b, 1, 2, 3)}, 1);
      case 5: return a * mean(b, {example.between(0, 3)});
      case 6: return matmul(a, b) / 3;
      case 7: return reshape(permute(reshape(a, {-1, 6, 4, 6}), {0, 2, 1, 3}), shape);
      case 8: return broadcast(slice(a, 2, 3, 4), shape);
      case 9: return tanh((1 - square(b)) * a) + transposed(2 * b);
      case 10: return tanh(matmul(b, a)) * slice(3 - 2 * b, 1, 2, 3);
      case 11: return slice(concat({tanh(a), a - b, sigmoid(matmul(a, b))}, 1), 1, 5, 9) + tanh(a);
      default: return softplus(a + b, 2) - 0.5;
    }
  };
  for (int i = 0; i < 14; ++i) {
    const Value a = any();
    values.push_back(next(a, values.back()));
  }
  std::vector<Value> outputs = example.reverse({values.back(), any()});
  outputs.push_back(values.back());
  outputs.push_back(any());
  return outputs;
}

Tensor read(Instance& instance, Variable variable) {
  Tensor numbers({instance.size(variable)}, Precision::float64);
  instance.read(variable, numbers);
  return numbers;
}

}  // namespace

TEST_CASE("planned programs give what single operations give") {
  const auto cpu = cpu_backend(2);
  for (int seed = 0; seed < 90; ++seed) {
    CAPTURE(seed);
    Example example(seed);
    const std::vector<Value> outputs = random_graph(example);
    const std::vector<Tensor> expected = unplanned(example, outputs);
    const std::vector<Tensor> poisoned = example.run(PoisonedBackend(), outputs);
    const std::vector<Tensor> rounded =
        example.run(*reference_backend(Precision::float32), outputs);
    const std::vector<Tensor> fused = example.run(*cpu, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      CHECK(relative_error(poisoned[i], expected[i]) < 1e-12);
      // Some of these graphs lose digits in float32, whoever computes them.
      CHECK(relative_error(fused[i], expected[i]) < 1e-4 + relative_error(rounded[i], expected[i]));
    }
  }
}

TEST_CASE("stores take effect together, after all loads") {
  Graph graph;
  Program program(graph);
  const Stage stage = program.add_stage({});
  const Variable a = program.add_variable({{2}});
  const Variable b = program.add_variable({{2}});
  const Variable c = program.add_variable({{2, 2}});
  const Value old_a = program.load(stage, a);
  program.store(stage, a, program.load(stage, b));
  program.store(stage, b, old_a);
  program.store(stage, c, transposed(program.load(stage, c)) + old_a);
  const PoisonedBackend backend;
  const Executable executable = compile(program, backend);
  Instance instance(executable, backend);
  instance.write(a, Tensor({2}, std::array{1.0, 2.0}));
  instance.write(b, Tensor({2}, std::array{3.0, 4.0}));
  instance.write(c, Tensor({4}, std::array{10.0, 20.0, 30.0, 40.0}));
  instance.run(stage);
  CHECK(relative_error(read(instance, a), Tensor({2}, std::array{3.0, 4.0})) == 0);
  CHECK(relative_error(read(instance, b), Tensor({2}, std::array{1.0, 2.0})) == 0);
  CHECK(relative_error(read(instance, c), Tensor({4}, std::array{11.0, 32.0, 21.0, 42.0})) == 0);
}

TEST_CASE("a layer is one kernel, and its weights are packed outside the loop") {
  Graph graph;
  Program program(graph);
  const Stage prepare = program.add_stage({});
  const Stage loop = program.add_stage({.parent = prepare, .repeats = true});
  const Variable image = program.add_variable({.shape = {2, 8, 9, 9}, .free_layout = true});
  const Variable next = program.add_variable({.shape = {2, 8, 9, 9}, .free_layout = true});
  const Variable unused = program.add_variable({{1000}});
  const Value weight = 2 * program.load(prepare, program.add_variable({{8, 8, 3, 3}}));
  const Value bias = program.load(prepare, program.add_variable({{8, 1, 1}}));
  const Value product = conv2d(program.load(loop, image), weight, {.padding = {1, 1}});
  program.store(loop, next, softplus(product + bias));
  const Stage back = program.add_stage({.parent = loop});
  program.store(back, image, program.load(back, next) + product);

  const Executable executable = compile(program, *cpu_backend(1));
  REQUIRE(executable.kernels[loop].size() == 1);
  CHECK(executable.kernels[loop][0].op == Op::conv);
  CHECK(executable.kernels[prepare].back().op == Op::pack);
  CHECK(executable.variables[unused].offset < 0);
}

TEST_CASE("a loop's matmul reads weights that were packed before it, and takes in what follows") {
  Graph graph;
  Program program(graph);
  const Stage prepare = program.add_stage({});
  const Stage loop = program.add_stage({.parent = prepare, .repeats = true});
  const Value weight = program.load(prepare, program.add_variable({{6, 4}}));
  const Value tokens = program.load(loop, program.add_variable({{3, 5, 4}}));
  const Value gate = program.load(loop, program.add_variable({{5, 6}}));
  program.store(loop, program.add_variable({{3, 5, 6}}), matmul(tokens, transposed(weight)) * gate);

  const Executable executable = compile(program, *cpu_backend(1));
  REQUIRE(executable.kernels[prepare].size() == 1);
  CHECK(executable.kernels[prepare][0].op == Op::pack);
  CHECK(executable.kernels[loop].size() == 1);
  CHECK(compile(program, *cpu_backend(1), {.low_memory = true}).kernels[prepare].empty());
}

TEST_CASE("a cheap function of a kept array is never stored") {
  Graph graph;
  Program program(graph);
  const Stage stage = program.add_stage({});
  const auto matrix = [&] { return program.load(stage, program.add_variable({{32, 32}})); };
  const Value h = tanh(matmul(matrix(), matrix()));
  const Value slope = 1 - square(h);
  program.store(stage, program.add_variable({{32, 32}}),
                slope * matmul(slope * matmul(h, matrix()), matrix()));

  const Executable executable = compile(program, *cpu_backend(1));
  REQUIRE(executable.kernels[stage].size() == 3);
  for (const Kernel& kernel : executable.kernels[stage]) CHECK(kernel.program.outputs.size() == 1);
}

TEST_CASE("the parts of a concatenation are written in place, unless they are thin") {
  for (const Index width : {3, 16}) {
    Graph graph;
    Program program(graph);
    const Stage stage = program.add_stage({});
    const auto load = [&](const Shape& shape) {
      return program.load(stage, program.add_variable({shape}));
    };
    const Value parts =
        concat({tanh(load({5, width})), matmul(load({5, 7}), load({7, width})) + 1}, 1);
    program.store(stage, program.add_variable({{5, 2}}), matmul(parts, load({2 * width, 2})));

    const Executable executable = compile(program, *cpu_backend(1));
    CHECK(std::ranges::count(executable.kernels[stage], Op::copy, &Kernel::op) ==
          (width < 16 ? 2 : 0));
  }
}

TEST_CASE("a reshaped view has the same elements, or is refused") {
  const View image{0, 0, {2, 3, 4, 5}, dense_strides({2, 3, 4, 5}, channels_last(4))};
  CHECK(reshaped_view(image, {2, 3, 20})->strides == Shape{60, 1, 3});
  CHECK(reshaped_view(image, {2, 1, 3, 2, 10})->strides == Shape{60, 0, 1, 30, 3});
  CHECK_FALSE(reshaped_view(image, {2, 60}));
  CHECK_FALSE(reshaped_view(image, {6, 20}));
}

TEST_CASE("blocks that live together never overlap") {
  for (const Index count : {1, 7, 60, 3500}) {
    Example draws(count);
    std::vector<Lifetime> blocks(count);
    for (Lifetime& block : blocks) {
      block = {.size = draws.between(1, 1000), .first = draws.between(0, count)};
      block.last = block.first + draws.between(0, 20);
    }
    const Placement placement = place(blocks);
    Index clashes = 0;
    for (Index i = 0; i < count; ++i) {
      const Index end = placement.offsets[i] + blocks[i].size;
      if (end > placement.size) ++clashes;
      for (Index j = 0; j < i; ++j) {
        clashes += blocks[i].first <= blocks[j].last && blocks[j].first <= blocks[i].last &&
                   placement.offsets[j] < end &&
                   placement.offsets[i] < placement.offsets[j] + blocks[j].size;
      }
    }
    CHECK(clashes == 0);
    CHECK(placement.live <= placement.size);
    CHECK(placement.size < 2 * placement.live);
  }
}

}  // namespace jacana::testing
