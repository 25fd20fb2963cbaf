#pragma once

// The form between graph and kernels, and the passes that work on it, in their order.

#include <deque>

#include "backends/backend.hpp"
#include "compile/compile.hpp"
#include "compile/layout.hpp"
#include "compile/program.hpp"

namespace jacana {

struct Buffer {
  enum class Kind { scratch, variable, literal, constant };

  Kind kind = Kind::scratch;
  Index size = 0;
  /// The stage that fills it, or loads it.
  Stage stage = no_stage;
  Variable variable = 0;
  const Tensor* literal = nullptr;
  double constant = 0;
};

/// One operation that takes work. It fills a scratch buffer of its own.
struct LoweredOp {
  Op type = Op::pointwise;
  Attributes attributes;
  std::vector<View> inputs;
  View output;
  Origin origin;
  /// Whether it runs just before its first user, even in a loop in which its inputs stay the same.
  bool on_demand = false;
};

/// A whole buffer, laid out as the variable is that must receive it.
struct Result {
  Stage stage = no_stage;
  Variable variable = 0;
  int buffer = 0;
};

/// The work of one tree of stages.
struct LoweredFunction {
  Stage root = no_stage;
  std::vector<Buffer> buffers;
  /// In an order in which they could run.
  std::deque<LoweredOp> ops;
  std::vector<Result> results;

  int add_buffer(const Buffer& buffer) {
    buffers.push_back(buffer);
    return static_cast<int>(buffers.size()) - 1;
  }
  [[nodiscard]] Stage stage_of(const LoweredOp& op) const {
    return buffers[op.output.buffer].stage;
  }
};

/// A kernel whose operands' offsets are still relative to their buffers.
struct KernelCall {
  Kernel kernel;
  /// The buffers of the kernel's inputs, then of its program's.
  std::vector<int> reads;
  /// The buffer of its output, or those of its program's outputs.
  std::vector<int> writes;
};

/// Calls `visit(operand, buffer)` for each operand that has a place.
template <class Visit>
void for_each_operand(KernelCall& call, const Visit& visit) {
  Kernel& kernel = call.kernel;
  auto read = call.reads.begin();
  for (Operand& input : kernel.inputs) visit(input, *read++);
  for (Operand& input : kernel.program.inputs) visit(input, *read++);
  if (kernel.program.empty()) visit(kernel.output, call.writes[0]);
  auto write = call.writes.begin();
  for (Operand& output : kernel.program.outputs) visit(output, *write++);
}

/// The calls of each stage, in their order.
using Schedule = std::vector<std::deque<KernelCall>>;

/// A tree's stores as a graph of their own, without `named` nodes, and so with equal nodes merged.
struct PrunedGraph {
  Stage root = no_stage;
  Graph graph;
  std::vector<Program::Transfer> loads;
  std::vector<Program::Transfer> stores;
  /// The nodes that the stores need.
  std::vector<Value> nodes;

  PrunedGraph(const Program& program, Stage tree);
};

struct Lowered {
  LoweredFunction function;
  /// For each store, the layout that its value has by itself.
  std::vector<Order> natural_orders;
};

/// Gives parameters the layout in which the back end's convolutions read them without packing.
void lay_out_weights(const Program& program, const PrunedGraph& pruned, const Backend& backend,
                     std::vector<Order>& orders);

/// Gives every node a layout, turns views into strides, and adds the copies and the packing that
/// kernels need. `orders` has each variable's layout.
Lowered lower(const Program& program, const PrunedGraph& pruned, const std::vector<Order>& orders,
              const Backend& backend, CompileOptions options);

/// For each buffer, the first stage in which all that it is computed from is known.
std::vector<Stage> earliest_stages(const Program& program, const LoweredFunction& function);

/// Packs the right factors that stay the same in a loop of matmuls.
void pack_factors(const Program& program, LoweredFunction& function, const Backend& backend);

/// Has cheap functions of an array that is kept anyway computed again by each of their readers.
void rematerialize(LoweredFunction& function);

/// Makes the backward pass compute pointwise results again, so that they need not be kept.
void recompute_pointwise(LoweredFunction& function);

/// Makes the backward pass compute whole blocks of the forward pass again, from their inputs.
void recompute_blocks(const Program& program, LoweredFunction& function);

/// Gives each op its stage, and drops those that no result needs.
void assign_stages(const Program& program, LoweredFunction& function);

/// A stage that uses what an ancestor loaded gets a copy, if the variable may have changed since.
void preserve_loads(const Program& program, LoweredFunction& function);

/// Orders each stage's ops, and fuses them into kernels.
Schedule schedule(const Program& program, const LoweredFunction& function, const Backend& backend);

/// Has results written straight to their variables where that is safe, and copied there otherwise.
void alias_outputs(LoweredFunction& function, Schedule& calls);

/// Has the parts of concatenations written straight to their places, where kernels can do that.
void concat_in_place(const LoweredFunction& function, Schedule& calls, const Backend& backend);

}  // namespace jacana
