#include "compile/compile.hpp"

#include <deque>

#include "compile/memory.hpp"

namespace jacana {
namespace {

// Host memory, as measured on deep models and rounded up: for a node in all of its forms, and for
// a kernel together with what a back end makes of it. Counting gives the same plan on every rank
// and in every run, as asking the allocator would not.
constexpr Index bytes_per_node = 640;
constexpr Index bytes_per_kernel = 2048;

}  // namespace

double Executable::multiply_adds(Stage stage) const {
  double total = 0;
  for (const Kernel& kernel : kernels[stage]) total += jacana::multiply_adds(kernel);
  return total;
}

Executable compile(const Program& program, const Backend& backend, CompileOptions options) {
  std::deque<PrunedGraph> trees;
  for (Stage stage = 0; stage < std::ssize(program.stages()); ++stage) {
    if (program.stages()[stage].parent == no_stage) trees.emplace_back(program, stage);
  }

  std::vector<Order> plain;
  for (const VariableSpec& spec : program.variables()) {
    plain.push_back(row_major(std::ssize(spec.shape)));
  }
  for (const PrunedGraph& tree : trees) lay_out_weights(program, tree, backend, plain);
  for (size_t i = 0; i < plain.size(); ++i) {
    if (const Variable other = program.variables()[i].lies_like; other >= 0)
      plain[i] = plain[other];
  }

  // A first lowering, with the free variables row-major, shows which layouts they should have.
  std::vector<Order> orders = plain;
  for (const PrunedGraph& tree : trees) {
    const Lowered trial = lower(program, tree, plain, backend, options);
    for (size_t i = 0; i < tree.stores.size(); ++i) {
      const Variable variable = tree.stores[i].variable;
      if (program.variables()[variable].free_layout && orders[variable] == plain[variable]) {
        orders[variable] = trial.natural_orders[i];
      }
    }
  }

  std::vector<ScheduledFunction> functions;
  while (!trees.empty()) {
    // Each form goes as soon as the next exists, which more than halves the compiler's memory.
    LoweredFunction function = lower(program, trees.front(), orders, backend, options).function;
    trees.pop_front();
    if (!options.low_memory) pack_factors(program, function, backend);
    rematerialize(function);
    if (options.recompute_blocks) {
      recompute_blocks(program, function);
    } else if (options.recompute) {
      recompute_pointwise(function);
    }
    assign_stages(program, function);
    preserve_loads(program, function);
    Schedule calls = schedule(program, function, backend);
    function.ops = {};
    alias_outputs(function, calls);
    concat_in_place(function, calls, backend);
    functions.push_back({std::move(function), std::move(calls)});
  }
  Executable executable = plan_memory(program, std::move(functions), orders, backend, options);
  executable.compiler_bytes = program.graph().size() * bytes_per_node;
  for (const auto& kernels : executable.kernels) {
    executable.compiler_bytes += std::ssize(kernels) * bytes_per_kernel;
  }
  return executable;
}

}  // namespace jacana
