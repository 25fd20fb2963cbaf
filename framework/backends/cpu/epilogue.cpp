#include "backends/cpu/epilogue.hpp"

namespace jacana::cpu {
namespace {

/// The program's operands, and last the product itself.
std::vector<Operand> operands_and_product(const Kernel& kernel) {
  std::vector<Operand> operands = operands_of(program_of(kernel));
  operands.push_back(kernel.output);
  return operands;
}

}  // namespace

Axes epilogue_axes(const Kernel& kernel) {
  return axes_of(kernel.output.shape, operands_and_product(kernel));
}

Axes epilogue_axes(const Kernel& kernel, const std::vector<Index>& order) {
  const Axes axes = epilogue_axes(kernel);
  Axes ordered;
  for (const Index axis : order) ordered.push_back(axes[axis]);
  return padded_to(ordered, 3, axes[0].strides.size());
}

Epilogue::Epilogue(const CpuInfo& cpu_info, const Kernel& kernel, Axes axes, Index slabs)
    : microkernels_(cpu_info.microkernels),
      product_(operands_and_product(kernel).size() - 1),
      slabs_(slabs),
      slab_stride_(skewed(element_count(kernel.output.shape) + line_size)),
      workspace_offset_(kernel.workspace_offset),
      on_boxes_(cpu_info, program_of(kernel), std::move(axes)),
      // One slab has no totals, and so needs no loop for them.
      on_totals_(slabs > 1 ? cpu_info : CpuInfo{cpu_info.microkernels, cpu_info.threads},
                 program_of(kernel), walk_over(kernel.output.shape, operands_and_product(kernel))),
      totals_(on_totals_.axes(), Interpreter::tile_size, Interpreter::tile_size) {}

Index Epilogue::scratch_size() const {
  return std::max(on_boxes_.scratch_size(), on_totals_.scratch_size() + Interpreter::tile_size);
}

void Epilogue::foresee(const Context& context, const Box& box, Index boxes,
                       Lookahead& lookahead) const {
  if (slabs_ == 1) on_boxes_.foresee(context, box, boxes, lookahead);
}

void Epilogue::store(const Context& context, const Box& box, Source results, Scratch scratch,
                     Index slab) const {
  if (slabs_ == 1) return on_boxes_.run(context, box, results, scratch);
  float* const waiting = context.arena + workspace_offset_ + slab * slab_stride_;
  microkernels_.copy(results, place_of(box, on_boxes_.axes(), product_, waiting), box.size);
}

void Epilogue::finish(const Context& context) const {
  if (slabs_ == 1) return;
  context.pool.run(totals_.count(), [&](Index task, Scratch scratch) {
    const Box box = totals_[task];
    const Target first =
        place_of(box, on_totals_.axes(), product_, context.arena + workspace_offset_);
    float* const totals = scratch.take(Interpreter::tile_size);
    microkernels_.sum_rows(first.data, slabs_, slab_stride_,
                           box.size[0] * box.size[1] * box.size[2], totals);
    on_totals_.run(context, box, {totals, first.strides}, scratch);
  });
}

}  // namespace jacana::cpu
