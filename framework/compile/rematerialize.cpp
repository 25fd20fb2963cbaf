// Some results are cheaper to compute than to read: 1 - h * h, say, where h is kept anyway. Each
// reader of such a result gets the ops that make it, which then join the reader's kernel. That
// saves a pass over memory, and an array that would have waited for the backward pass.

#include <algorithm>
#include <optional>

#include "compile/lowered.hpp"

namespace jacana {
namespace {

constexpr int longest_chain = 3;
/// A result that a reader repeats more often than this, such as a channel's scale, is small enough.
constexpr Index most_repeats = 16;

bool takes_one_instruction(Function function) {
  using enum Function;
  constexpr std::array cheap{add,     subtract, multiply, abs,   maximum,
                             minimum, greater,  equal,    select};
  return std::ranges::count(cheap, function) > 0;
}

class Rematerialization {
 public:
  explicit Rematerialization(LoweredFunction& function)
      : function_(function), uses_(function.buffers.size()), recipes_(function.buffers.size()) {
    for (const Result& result : function.results) uses_[result.buffer].must_exist = true;
    for (const LoweredOp& op : function.ops) note_uses(op);
  }

  void run() {
    std::deque<LoweredOp> ops;
    for (LoweredOp op : function_.ops) {
      if (find_recipe(op)) continue;
      give_twins(op, ops);
      ops.push_back(std::move(op));
    }
    function_.ops = std::move(ops);
  }

 private:
  struct Uses {
    const LoweredOp* last = nullptr;
    int readers = 0;
    bool by_backward = false;
    bool must_exist = false;
  };

  /// How to compute a buffer that no longer exists, by a chain of ops from one that does.
  struct Recipe {
    LoweredOp op;
    int origin = 0;
    int length = 0;
  };

  void note_uses(const LoweredOp& op) {
    for (const View& input : op.inputs) {
      Uses& uses = uses_[input.buffer];
      if (std::exchange(uses.last, &op) != &op) ++uses.readers;
      uses.by_backward |= op.origin.backward;
      uses.must_exist |=
          op.type != Op::pointwise ||
          element_count(input.shape) > most_repeats * function_.buffers[input.buffer].size;
    }
  }

  [[nodiscard]] bool is_constant(const View& view) const {
    return function_.buffers[view.buffer].kind == Buffer::Kind::constant;
  }

  /// The one array that `op` reads, if that lies as its result does.
  [[nodiscard]] std::optional<View> only_input(const LoweredOp& op) const {
    std::optional<View> found;
    for (const View& input : op.inputs) {
      if (is_constant(input)) continue;
      if ((found && *found != input) || input.strides != op.output.strides) return {};
      found = input;
    }
    return found;
  }

  bool find_recipe(const LoweredOp& op) {
    const Uses& uses = uses_[op.output.buffer];
    if (op.type != Op::pointwise || !takes_one_instruction(op.attributes.function) ||
        uses.must_exist) {
      return false;
    }
    const std::optional<View> input = only_input(op);
    if (!input) return false;
    const std::optional<Recipe>& before = recipes_[input->buffer];
    const int origin = before ? before->origin : input->buffer;
    const int length = before ? before->length + 1 : 1;
    const bool is_kept =
        uses_[origin].readers > 1 && (uses_[origin].by_backward || !uses.by_backward);
    if (!is_kept || length > longest_chain) return false;
    recipes_[op.output.buffer] = {op, origin, length};
    return true;
  }

  void give_twins(LoweredOp& reader, std::deque<LoweredOp>& ops) {
    const std::vector<View> views = reader.inputs;
    for (size_t i = 0; i < views.size(); ++i) {
      if (!recipes_[views[i].buffer]) continue;
      const size_t first = std::ranges::find(views, views[i]) - views.begin();
      reader.inputs[i] = first < i ? reader.inputs[first] : twin_for(reader, views[i], ops);
    }
  }

  /// Computes just the elements that `reader` sees through `view`, in the reader's own shape.
  View twin_for(const LoweredOp& reader, const View& view, std::deque<LoweredOp>& ops) {
    LoweredOp twin = recipes_[view.buffer]->op;
    for (View& input : twin.inputs) {
      input = is_constant(input)
                  ? View{input.buffer, 0, view.shape, Shape(view.rank(), 0)}
                  : View{input.buffer, input.offset + view.offset, view.shape, view.strides};
    }
    twin.output = reader.output;
    twin.output.buffer = function_.add_buffer({.size = element_count(view.shape)});
    twin.origin = reader.origin;
    twin.on_demand = true;
    give_twins(twin, ops);
    ops.push_back(std::move(twin));
    return ops.back().output;
  }

  LoweredFunction& function_;
  // By buffer
  std::vector<Uses> uses_;
  std::vector<std::optional<Recipe>> recipes_;
};

}  // namespace

void rematerialize(LoweredFunction& function) { Rematerialization(function).run(); }

}  // namespace jacana
