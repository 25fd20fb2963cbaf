#include <cmath>

#include "backends/cpu/backend.hpp"
#include "backends/reference/backend.hpp"
#include "tests/support/testing.hpp"
#include "trial.hpp"

namespace jacana::cpu {
namespace {

/// Runs `test` with each of some seeds.
template <class Test>
void for_seeds(std::uint64_t count, const Test& test) {
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Trial trial(seed);
    test(dice, trial);
  }
}

Shape random_shape(Dice& dice, Index least_rank = 0) {
  Shape shape;
  for (Index rank = dice.between(least_rank, 5); rank > 0; --rank) {
    const Index length = dice.among({1, 2, 3, 5, 16, 17, 32, 64, 70, 300, 2100});
    shape.push_back(length * element_count(shape) > 40000 ? 2 : length);
  }
  return shape;
}

Shape with_some_ones(Shape shape, Dice& dice) {
  for (Index& length : shape) length = dice.one_in(2) ? 1 : length;
  return shape;
}

Operand broadcast_to(const Shape& shape, Operand operand) {
  operand.shape = shape;
  return operand;
}

/// Runs a kernel that reads `numbers` at offset 0, and writes as many at offset 32.
std::vector<double> results_of(const Backend& backend, Kernel kernel, std::vector<double> numbers) {
  kernel.workspace_offset = 64;
  const std::unique_ptr<Executor> executor =
      backend.open(64 + backend.workspace_size(kernel), nullptr);
  executor->upload(0, FloatSpan(std::span(numbers)));
  executor->run(executor->load({kernel}), 0);
  executor->download(32, std::span(numbers));
  return numbers;
}

/// Checks a matmul as it is, with a packed factor where it has a single one, and in bfloat16.
void check_product(Trial& trial, const Kernel& kernel) {
  trial.check_everywhere({kernel}, 3e-6);
  trial.check({.bfloat16 = true}, {kernel}, 6e-3);

  const Operand& b = kernel.inputs[1];
  const Index stack = std::ssize(b.shape) - 2;
  if (first_axes(b.strides, stack) != Shape(stack, 0)) return;
  const Operand matrix{.offset = b.offset,
                       .shape = without_first(b.shape, stack),
                       .strides = without_first(b.strides, stack)};
  for (const std::string& name : instruction_sets()) {
    const Index size = cpu_backend(1, {name})->packed_factor_size(matrix.shape[0], matrix.shape[1]);
    REQUIRE((size > 0 || element_count(matrix.shape) > 30000));
    if (size == 0) continue;
    Kernel product = kernel;
    product.attributes.algorithm = 1;
    product.inputs[1] = {.offset = trial.size(), .shape = {size}, .strides = {1}};
    const Kernel pack{Op::pack, {.packed_for = Op::matmul}, {matrix}, product.inputs[1]};
    trial.check({name}, {pack, product}, 3e-6, size);
    trial.check({.instruction_set = name, .bfloat16 = true}, {pack, product}, 6e-3, size);
  }
}

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

TEST_CASE("every function is accurate element by element") {
  const double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> points{-infinity, -1e30,  -80, -20,   -3.3, -1,       -0.4,
                                   -1e-3,     -1e-12, 0,   1e-20, 1e-4, 0.3,      0.7,
                                   1,         1.4,    2.5, 9,     88.5, infinity, std::nan("")};
  for (const FunctionRow& function : function_table) {
    for (const std::string& name : instruction_sets()) {
      INFO(std::string(function.name), " on ", name);
      const Index count = std::ssize(points);
      const Operand x{.offset = 0, .shape = {count}, .strides = {1}};
      const Operand y{.offset = 32, .shape = {count}, .strides = {1}};
      const Kernel kernel{
          .output = y,
          .program = {.inputs = {x},
                      .instructions = {load_of(0),
                                       {.kind = Instruction::Kind::constant, .number = 1},
                                       applying(function.function, {0, 1, 1})},
                      .outputs = {y},
                      .results = {2}}};
      const std::vector<double> actual = results_of(*cpu_backend(1, {name}), kernel, points);
      const std::vector<double> interpreted = results_of(
          *cpu_backend(1, {.instruction_set = name, .generated_loops = false}), kernel, points);
      const std::vector<double> expected =
          results_of(*reference_backend(Precision::float32), kernel, points);
      for (Index i = 0; i < count; ++i) {
        INFO(points[i], ": ", actual[i], " for ", expected[i]);
        CHECK(is_same(actual[i], interpreted[i]));
        CHECK((is_same(actual[i], expected[i]) ||
               std::abs(actual[i] - expected[i]) <= 6e-7 * std::abs(expected[i])));
      }
    }
  }
}

TEST_CASE("random pointwise programs agree with the reference") {
  for_seeds(60, [](Dice& dice, Trial& trial) {
    const Shape shape = random_shape(dice);
    const std::vector<Index> order = dice.order(std::ssize(shape));
    PointwiseProgram program;
    program.inputs = {trial.random(shape, order),
                      trial.random(shape, dice.order(std::ssize(shape))),
                      broadcast_to(shape, trial.random(with_some_ones(shape, dice), order)),
                      broadcast_to(shape, trial.random(Shape(shape.size(), 1)))};
    program.instructions = {load_of(0),
                            load_of(1),
                            load_of(2),
                            load_of(3),
                            {.kind = Instruction::Kind::constant, .number = 0.25}};
    const std::array functions{Function::add,  Function::subtract, Function::multiply,
                               Function::tanh, Function::maximum,  Function::sigmoid};
    const auto earlier = [&] {
      return static_cast<int>(dice.between(0, std::ssize(program.instructions) - 1));
    };
    for (Index count = dice.between(1, 12); count > 0; --count) {
      program.instructions.push_back(
          applying(functions[dice.between(0, 5)], {earlier(), earlier()}));
    }
    program.outputs = {trial.empty(shape, order), trial.empty(shape, order), program.inputs[0]};
    program.results = {static_cast<int>(program.instructions.size()) - 1, earlier(), earlier()};
    trial.check_everywhere({{.output = program.outputs[0], .program = program}}, 2e-6);
  });
}

TEST_CASE("copies go between any strides") {
  for_seeds(60, [](Dice& dice, Trial& trial) {
    const Shape shape = random_shape(dice, 1);
    const Index rank = std::ssize(shape);
    Shape larger = shape;
    larger[dice.between(0, rank - 1)] += dice.between(0, 2);
    const Operand from =
        trial.random(dice.one_in(4) ? with_some_ones(shape, dice) : shape, dice.order(rank));
    Operand to = broadcast_to(shape, trial.empty(larger, dice.order(rank)));
    for (Index axis = 0; axis < rank; ++axis) {
      if (shape[axis] == 1) to.strides = to.strides.with(axis, 0);
    }
    trial.check_everywhere({{.op = Op::copy, .inputs = {broadcast_to(shape, from)}, .output = to}},
                           0);
  });
}

TEST_CASE("images of three colours are copied between planes and pixels") {
  for (const Index width : {1, 5, 16, 23, 1000}) {
    Trial trial(width);
    const Shape shape{2, 3, 7, width};
    const Operand pixels = trial.empty(shape, {0, 2, 3, 1});
    trial.check_everywhere({{.op = Op::copy, .inputs = {trial.random(shape)}, .output = pixels},
                            {.op = Op::copy, .inputs = {pixels}, .output = trial.empty(shape)}},
                           0);
  }
}

TEST_CASE("sums and maxima fold any axes") {
  for_seeds(60, [](Dice& dice, Trial& trial) {
    const Shape shape = random_shape(dice, 1);
    const std::vector<Index> order = dice.order(std::ssize(shape));
    const Operand x = trial.random(shape, order, -0.5, 1);
    const Shape folded = with_some_ones(shape, dice);
    trial.check_everywhere(
        {{.op = Op::sum, .inputs = {x}, .output = trial.empty(folded, order)},
         {.op = Op::reduce_max, .inputs = {x}, .output = trial.empty(folded, order)}},
        2e-6);
  });
}

TEST_CASE("gather and scatter agree with the reference") {
  for_seeds(30, [](Dice& dice, Trial& trial) {
    const Shape shape = random_shape(dice, 1);
    const std::vector<Index> order = dice.order(std::ssize(shape));
    const Attributes attributes{.axis = -dice.between(1, std::ssize(shape))};
    const Shape terms{dice.between(1, 5), dice.between(1, 3)};
    std::vector<double> places(element_count(terms));
    for (double& place : places)
      place = static_cast<double>(dice.between(0, shape.end()[attributes.axis] - 1));
    const Operand positions = trial.holding(terms, places);
    const Operand weights = trial.random(terms);
    Shape gathered = shape;
    gathered.end()[attributes.axis] = terms[0];
    const Operand y = trial.empty(gathered, order);
    trial.check_everywhere(
        {{Op::gather, attributes, {trial.random(shape, order), positions, weights}, y},
         {Op::scatter, attributes, {y, positions, weights}, trial.empty(shape, order)}},
        1e-6);
  });
}

TEST_CASE("pooling agrees with the reference") {
  for_seeds(40, [](Dice& dice, Trial& trial) {
    Attributes attributes;
    Geometry& geometry = attributes.geometry;
    Shape x_shape{dice.between(1, 3), dice.among({1, 3, 16, 37}), 0, 0};
    Shape y_shape = x_shape;
    for (const Index axis : {0, 1}) {
      geometry.kernel[axis] = dice.between(1, 3);
      geometry.stride[axis] = dice.between(1, 3);
      geometry.padding[axis] = dice.between(0, geometry.kernel[axis] / 2);
      x_shape[axis + 2] = dice.among({3, 4, 9, 30});
      y_shape[axis + 2] = (x_shape[axis + 2] + 2 * geometry.padding[axis] - geometry.kernel[axis]) /
                              geometry.stride[axis] +
                          1;
    }
    const std::vector<Index> order = dice.one_in(3) ? dice.order(4) : Shape{0, 2, 3, 1};
    const Operand x = trial.random(x_shape, order);
    const Operand choice = trial.empty(y_shape, order);
    const Operand y = trial.empty(y_shape, order);
    trial.check_everywhere({{Op::pool_choice, attributes, {x}, choice},
                            {Op::pool_take, attributes, {x, choice}, y},
                            {Op::pool_put, attributes, {y, choice}, trial.empty(x_shape, order)}},
                           1e-6);
  });
}

TEST_CASE("noise is the reference's") {
  Trial trial(0);
  const Operand keys = trial.holding({3, 2}, {1, 2, 3, 4, 5, 6});
  trial.check_everywhere({{Op::uniform, {.tag = 7}, {keys}, trial.empty({3, 3001})},
                          {Op::normal, {.tag = 8}, {keys}, trial.empty({3, 3001})}},
                         0);
}

TEST_CASE("matrix products agree with the reference") {
  for_seeds(120, [](Dice& dice, Trial& trial) {
    const Shape stack =
        first_axes({dice.between(1, 3), dice.among({1, 2, 5})}, dice.among({0, 0, 1, 2}));
    const Shape lengths{1, 2, 7, 16, 20, 33, 70, 128, 270};
    const Index rows = dice.among(lengths);
    const Index columns = dice.among(lengths);
    const Index depth = rows * columns < 300 && dice.one_in(2)
                            ? 2500
                            : dice.among(rows * columns > 9000 ? Shape{1, 9} : lengths);
    const auto factor = [&](const Shape& matrix) {
      std::vector<Index> order = first_axes({0, 1, 2, 3}, std::ssize(stack) + 2);
      if (dice.one_in(2)) std::swap(order.back(), order.end()[-2]);
      // A slice of a wider matrix has gaps between its rows or columns.
      Shape stored = joined(with_some_ones(stack, dice), matrix);
      if (stored[order.back()] > 1) stored[order.back()] += dice.among({0, 0, 3});
      return broadcast_to(joined(stack, matrix), trial.random(stored, order));
    };
    Kernel kernel{Op::matmul,
                  {},
                  {factor({rows, depth}), factor({depth, columns})},
                  trial.empty(joined(stack, {rows, columns}))};
    if (dice.one_in(2)) trial.add_epilogue(kernel, dice.between(0, std::ssize(stack) + 1));
    check_product(trial, kernel);
  });
}

TEST_CASE("matrix products agree with the reference across blocks, stretches and slabs") {
  // Rows, depth and columns. With more than 64 rows, a left factor that lies by columns is copied.
  for (const Shape& size :
       {Shape{70, 2100, 5}, Shape{3, 2100, 70}, Shape{270, 130, 9}, Shape{9, 130, 270},
        Shape{260, 3, 260}, Shape{100, 17, 384}, Shape{50, 301, 48}}) {
    for (int variant = 0; variant < 12; ++variant) {
      CAPTURE(to_string(size));
      CAPTURE(variant);
      const auto order = [&](int bit) { return (variant & bit) == 0 ? Shape{0, 1} : Shape{1, 0}; };
      Trial trial(variant);
      Kernel kernel{
          Op::matmul,
          {},
          {trial.random({size[0], size[1]}, order(1)), trial.random({size[1], size[2]}, order(2))},
          trial.empty({size[0], size[2]})};
      if (variant / 4 == 1) trial.add_epilogue(kernel, 1);
      if (variant / 4 == 2) trial.add_accumulation(kernel);
      check_product(trial, kernel);
    }
  }
}

TEST_CASE("a back end that is named for bfloat16 rounds its factors, and no other does") {
  constexpr Index size = 16;
  const auto matrix = [](Index offset) {
    return Operand{.offset = offset, .shape = {size, size}, .strides = {size, 1}};
  };
  for (const bool wanted : {false, true}) {
    const auto backend = cpu_backend(1, {.bfloat16 = wanted});
    const std::unique_ptr<Executor> executor = backend->open(2 * size * size, nullptr);
    fill_numbers(executor->host_view(0, size * size), 1 + 0x1p-10);
    executor->run(executor->load({{Op::matmul, {}, {matrix(0), matrix(0)}, matrix(size * size)}}),
                  0);
    const bool rounds = executor->host_view(size * size, 1)[0] == size;
    CHECK(rounds == backend->name().ends_with("bfloat16"));
    CHECK((wanted || !rounds));
  }
}

TEST_CASE("subnormal numbers count as zero in kernels, and only there") {
  const Operand x{.offset = 0, .shape = {1}, .strides = {0}};
  const Operand y{.offset = 32, .shape = {1}, .strides = {0}};
  const Kernel square{
      .output = y,
      .program = {.inputs = {x},
                  .instructions = {load_of(0), applying(Function::multiply, {0, 0})},
                  .outputs = {y},
                  .results = {1}}};
  CHECK(results_of(*cpu_backend(2), square, {1e-20})[0] == 0);
  CHECK(results_of(*reference_backend(Precision::float32), square, {1e-20})[0] > 0);
}

}  // namespace
}  // namespace jacana::cpu
