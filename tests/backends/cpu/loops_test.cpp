#include <algorithm>

#include "backends/cpu/jit/loop.hpp"
#include "tests/support/testing.hpp"
#include "trial.hpp"

namespace jacana::cpu {
namespace {

/// For each instruction set that has a generator, whether it makes a loop of `program`.
void check_has_loop(const PointwiseProgram& program, bool expected) {
  std::vector<Index> steps(program.inputs.size() + program.outputs.size() + 1, 1);
  for (size_t i = 0; i < program.inputs.size(); ++i) steps[i] = program.inputs[i].strides.back();
  const std::optional<Trace> trace = trace_of(program, steps);
  for (const Microkernels* microkernels : supported_microkernels()) {
    if (microkernels->lanes < 8) continue;
    CHECK((trace && LoopCache(microkernels->lanes).loop_for(*trace) != nullptr) == expected);
  }
}

/// An array within a larger one, so that neither its rows nor its planes follow each other.
Operand with_gaps(Trial& trial, const Shape& shape) {
  Operand operand = trial.random({shape[0], shape[1] + 1, shape[2] + 3});
  operand.shape = shape;
  for (const Index axis : {0, 1}) {
    if (shape[axis] == 1) operand.strides = operand.strides.with(axis, 0);
  }
  return operand;
}

TEST_CASE("generated loops take rows of any width, with gaps and repeats") {
  for (const Index width : {7, 8, 13, 16, 24, 32, 47, 63, 64, 65, 112, 127, 200}) {
    for (const Index rows : {1, 2, 5}) {
      CAPTURE(width);
      CAPTURE(rows);
      Trial trial(width);
      const Shape shape{3, rows, width};
      Operand of_columns = trial.random({1, 1, width});
      Operand of_rows = trial.random({3, rows, 1});
      of_columns.shape = of_rows.shape = shape;
      const Operand replaced = with_gaps(trial, shape);
      const PointwiseProgram program{
          .inputs = {replaced, of_columns, of_rows},
          .instructions = {load_of(0), load_of(1), load_of(2), applying(Function::add, {0, 1}),
                           applying(Function::erf, {3}), applying(Function::multiply, {4, 2}),
                           applying(Function::maximum, {5, 0})},
          .outputs = {replaced, trial.empty(shape), with_gaps(trial, shape)},
          .results = {4, 6, 2}};
      check_has_loop(program, true);
      trial.check_everywhere({{.output = program.outputs[1], .program = program}}, 1e-6);
    }
  }
}

TEST_CASE("a program with more live values gets fewer vectors at once, and at last no loop") {
  for (const int live : {3, 6, 12, 40}) {
    CAPTURE(live);
    Trial trial(live);
    const Shape shape{4, 83};
    PointwiseProgram program{.inputs = {trial.random(shape)}, .instructions = {load_of(0)}};
    for (int i = 0; i < live; ++i) program.instructions.push_back(applying(Function::abs, {i}));
    for (int i = 0; i < live; ++i) {
      program.instructions.push_back(applying(Function::add, {live + i, i}));
    }
    program.outputs = {trial.empty(shape)};
    program.results = {2 * live};
    check_has_loop(program, live < 40);
    trial.check_everywhere({{.output = program.outputs[0], .program = program}}, 1e-6);
  }
}

TEST_CASE("only the functions that models seldom need have no loop") {
  using enum Function;
  constexpr std::array seldom{log, log1p, pow, sin, cos, atan, floor};
  const Operand x{.shape = {32}, .strides = {1}};
  for (const FunctionRow& row : function_table) {
    INFO(std::string(row.name));
    check_has_loop({{x}, {load_of(0), applying(row.function, {0, 0, 0})}, {x}, {1}},
                   std::ranges::count(seldom, row.function) == 0);
  }
}

}  // namespace
}  // namespace jacana::cpu
