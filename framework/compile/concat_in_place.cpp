// A concatenation arrives as one copy for each part. A pointwise program can as well write its
// result straight to the part's place, and other programs can read it there.

#include <algorithm>
#include <set>

#include "compile/lowered.hpp"

namespace jacana {
namespace {

/// Shorter stretches of a part would share cache lines and vectors with its neighbours.
constexpr Index least_stretch = 16;

struct Use {
  Stage stage;
  const Kernel* kernel;
  Operand* operand;
  int* buffer;

  /// Programs do, and so does the source of a copy.
  [[nodiscard]] bool takes_any_strides() const {
    const auto is_this = [&](const Operand& input) { return &input == operand; };
    if (std::ranges::any_of(kernel->inputs, is_this)) return kernel->op == Op::copy;
    return operand != &kernel->output;
  }
};

std::vector<std::vector<Use>> uses_by_buffer(const LoweredFunction& function, Schedule& calls) {
  std::vector<std::vector<Use>> uses(function.buffers.size());
  for (Stage stage = 0; stage < std::ssize(calls); ++stage) {
    for (KernelCall& call : calls[stage]) {
      for_each_operand(call, [&](Operand& operand, int& buffer) {
        uses[buffer].push_back({stage, &call.kernel, &operand, &buffer});
      });
    }
  }
  return uses;
}

/// How many numbers in a row lie side by side in both.
Index common_stretch(const Operand& a, const Operand& b) {
  Index stretch = 1;
  while (true) {
    const auto axis = std::ranges::find(a.strides, stretch) - a.strides.begin();
    if (axis == std::ssize(a.strides) || b.strides[axis] != stretch) return stretch;
    stretch *= a.shape[axis];
  }
}

class InPlaceConcat {
 public:
  InPlaceConcat(const LoweredFunction& function, Schedule& calls, const Backend& backend)
      : buffers_(function.buffers), backend_(backend), uses_(uses_by_buffer(function, calls)) {}

  /// Whether this call is such a copy, and is no longer needed.
  bool replaces(KernelCall& copy) {
    if (copy.kernel.op != Op::copy || !can_move(copy)) return false;
    const std::vector<Use>& uses = uses_[copy.reads[0]];
    const auto point_at = [&](const Operand& operand, int buffer) {
      for (const Use& use : uses) std::tie(*use.operand, *use.buffer) = std::tie(operand, buffer);
    };
    const auto [part, part_buffer] = std::pair(copy.kernel.inputs[0], copy.reads[0]);
    point_at(copy.kernel.output, copy.writes[0]);
    const bool is_accepted = std::ranges::all_of(uses, [&](const Use& use) {
      const Kernel& kernel = *use.kernel;
      return kernel.op == Op::pointwise || kernel.op == Op::copy || backend_.fuses(kernel);
    });
    if (!is_accepted) point_at(part, part_buffer);
    return is_accepted;
  }

 private:
  [[nodiscard]] bool can_move(const KernelCall& copy) const {
    const Buffer &part = buffers_[copy.reads[0]], &whole = buffers_[copy.writes[0]];
    const Operand& from = copy.kernel.inputs[0];
    if (part.kind != Buffer::Kind::scratch || whole.kind != Buffer::Kind::scratch ||
        part.stage != whole.stage || part.size >= whole.size ||
        element_count(from.shape) != part.size ||
        common_stretch(from, copy.kernel.output) < least_stretch) {
      return false;
    }
    // Nor may the whole be kept for a stage that would have needed only the part.
    return std::ranges::all_of(uses_[copy.reads[0]], [&](const Use& use) {
      return use.takes_any_strides() && use.operand->shape == from.shape &&
             use.operand->strides == from.strides &&
             std::ranges::count(uses_[copy.writes[0]], use.stage, &Use::stage) > 0;
    });
  }

  const std::vector<Buffer>& buffers_;
  const Backend& backend_;
  std::vector<std::vector<Use>> uses_;
};

}  // namespace

void concat_in_place(const LoweredFunction& function, Schedule& calls, const Backend& backend) {
  InPlaceConcat concat(function, calls, backend);
  std::set<const KernelCall*> replaced;
  for (std::deque<KernelCall>& stage : calls) {
    for (KernelCall& call : stage) {
      if (concat.replaces(call)) replaced.insert(&call);
    }
  }
  for (std::deque<KernelCall>& stage : calls) {
    std::erase_if(stage, [&](const KernelCall& call) { return replaced.contains(&call); });
  }
}

}  // namespace jacana
