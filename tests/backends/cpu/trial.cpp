#include "trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>
#include <utility>

#include "backends/cpu/backend.hpp"
#include "backends/reference/backend.hpp"
#include "base/random.hpp"
#include "tests/support/testing.hpp"

namespace jacana::cpu {
namespace {

constexpr double nothing = std::numeric_limits<double>::quiet_NaN();

/// In the 2-norm. Numbers that are not finite must be the same.
double error_between(const double* actual, const double* expected, Index count) {
  double error = 0;
  double size = 1e-30;
  for (Index i = 0; i < count; ++i) {
    if (std::isfinite(expected[i])) {
      error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
      size += expected[i] * expected[i] + 1e-2;
    } else if (std::isnan(expected[i]) ? !std::isnan(actual[i]) : actual[i] != expected[i]) {
      return nothing;
    }
  }
  return std::sqrt(error / size);
}

}  // namespace

Index Dice::between(Index least, Index most) {
  key_ = derive_key(key_, 0);
  return least + static_cast<Index>(key_ % static_cast<std::uint64_t>(most - least + 1));
}

std::vector<Index> Dice::order(Index rank) {
  std::vector<Index> axes;
  for (Index axis = 0; axis < rank; ++axis) axes.insert(axes.begin() + between(0, axis), axis);
  return axes;
}

Instruction load_of(int input) { return {.kind = Instruction::Kind::load, .arguments = {input}}; }

Instruction applying(Function function, std::array<int, 3> arguments) {
  return {.kind = Instruction::Kind::apply, .function = function, .arguments = arguments};
}

Operand Trial::empty(const Shape& shape, std::vector<Index> order) {
  if (order.empty()) {
    order.resize(shape.size());
    std::iota(order.begin(), order.end(), 0);
  }
  Operand operand{.offset = size(), .shape = shape, .strides = Shape(shape.size())};
  Index count = 1;
  for (const Index axis : std::views::reverse(order)) {
    operand.strides = operand.strides.with(axis, shape[axis] == 1 ? 0 : count);
    count *= shape[axis];
  }
  borders_.push_back(size() + count);
  start_.resize(size() + round_up(count, 16) + 16, nothing);
  borders_.push_back(size());
  return operand;
}

Operand Trial::random(const Shape& shape, const std::vector<Index>& order, double low,
                      double high) {
  Operand operand = empty(shape, order);
  double* const numbers = start_.data() + operand.offset;
  for (Index i = 0, count = element_count(shape); i < count; ++i) {
    seed_ = derive_key(seed_, 1);
    numbers[i] = static_cast<float>(low + (high - low) * unit_interval(seed_));
  }
  return operand;
}

Operand Trial::holding(const Shape& shape, const std::vector<double>& numbers) {
  Operand operand = empty(shape);
  std::copy(numbers.begin(), numbers.end(), start_.begin() + operand.offset);
  return operand;
}

void Trial::add_epilogue(Kernel& kernel, Index axis) {
  const Shape& shape = kernel.output.shape;
  Operand bias = random({shape[axis]});
  bias.shape = shape;
  bias.strides = Dims(Shape(shape.size())).with(axis, shape[axis] == 1 ? 0 : 1);
  Operand total = kernel.output;
  total.offset = random(shape).offset;
  kernel.program = {.inputs = {bias, total},
                    .instructions = {{.kind = Instruction::Kind::product},
                                     load_of(0),
                                     load_of(1),
                                     applying(Function::add, {0, 1}),
                                     applying(Function::add, {0, 2}),
                                     applying(Function::abs, {3})},
                    .outputs = {kernel.output, total},
                    .results = {5, 4}};
}

void Trial::add_accumulation(Kernel& kernel) {
  const Operand total = random(kernel.output.shape);
  kernel.program = {.inputs = {total},
                    .instructions = {{.kind = Instruction::Kind::product},
                                     load_of(0),
                                     applying(Function::add, {1, 0})},
                    .outputs = {total},
                    .results = {2}};
}

std::vector<double> Trial::run(const Backend& backend, std::vector<Kernel> kernels,
                               Index extra) const {
  Index end = size() + round_up(extra, 16);
  for (Kernel& kernel : kernels) {
    kernel.workspace_offset = end;
    kernel.workspace_size = backend.workspace_size(kernel);
    end += round_up(kernel.workspace_size, 16);
  }
  const std::unique_ptr<Executor> executor = backend.open(end, nullptr);
  fill_numbers(executor->host_view(0, end), nothing);
  executor->upload(0, std::span(start_));
  executor->run(executor->load(std::move(kernels)), 0);
  std::vector<double> numbers(size());
  executor->download(0, std::span(numbers));
  return numbers;
}

void Trial::expect(const std::vector<Kernel>& kernels) {
  std::vector<Kernel> unfused;
  for (const Kernel& kernel : kernels) {
    unfused.push_back(kernel);
    if (kernel.op == Op::pointwise || kernel.program.empty()) continue;
    Kernel rest{.output = kernel.output, .program = std::exchange(unfused.back().program, {})};
    rest.program.instructions[0] = load_of(static_cast<int>(rest.program.inputs.size()));
    rest.program.inputs.push_back(kernel.output);
    unfused.push_back(rest);
  }
  expected_ = run(*reference_backend(Precision::float64), unfused, 0);
  // A product that its epilogue does not store was only the reference's scratch.
  for (const Kernel& kernel : kernels) {
    const std::vector<Operand>& outputs = kernel.program.outputs;
    if (outputs.empty() || std::ranges::count(outputs, kernel.output.offset, &Operand::offset) > 0)
      continue;
    std::fill_n(&expected_[kernel.output.offset], element_count(kernel.output.shape), nothing);
  }
}

void Trial::check(const CpuOptions& options, std::vector<Kernel> kernels, double tolerance,
                  Index extra) const {
  CAPTURE(options.instruction_set);
  CAPTURE(options.bfloat16);
  CpuOptions interpreted = options;
  interpreted.generated_loops = false;
  const std::vector<double> alone = run(*cpu_backend(1, interpreted), kernels, extra);
  const std::vector<double> shared = run(*cpu_backend(3, options), std::move(kernels), extra);
  REQUIRE(std::memcmp(alone.data(), shared.data(), alone.size() * sizeof(double)) == 0);
  for (size_t stretch = 0; stretch + 1 < borders_.size(); ++stretch) {
    const Index begin = borders_[stretch];
    CAPTURE(stretch);
    REQUIRE(error_between(&alone[begin], &expected_[begin], borders_[stretch + 1] - begin) <=
            tolerance);
  }
}

void Trial::check_everywhere(const std::vector<Kernel>& kernels, double tolerance) {
  expect(kernels);
  for (const std::string& name : instruction_sets()) check({name}, kernels, tolerance);
}

}  // namespace jacana::cpu
