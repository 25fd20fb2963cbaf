#pragma once

#include "backends/cpu/interpreter.hpp"

namespace jacana::cpu {

/// Products aim for this many tasks, whatever the number of threads, where that decides rounding.
constexpr Index preferred_tasks = 32;

/// The axes of a kernel's output, with the strides of its program's operands and then its own.
Axes epilogue_axes(const Kernel& kernel);
/// The same in another order, outermost first, and at least three.
Axes epilogue_axes(const Kernel& kernel, const std::vector<Index>& order);

/// Where a product's results go: through the kernel's program, while they are still in the cache.
///
/// A long sum with few results is cut into slabs, so that all threads have work. Each slab's
/// results then wait in the workspace, and `finish` adds them in order before it runs the program.
class Epilogue {
 public:
  /// `axes` are the output's as boxes count them. Their strides begin as in `epilogue_axes`.
  Epilogue(const CpuInfo& cpu_info, const Kernel& kernel, Axes axes, Index slabs = 1);

  /// Lists what `store` will touch, for some boxes in a row that are whole along their first
  /// axis.
  void foresee(const Context& context, const Box& box, Index boxes, Lookahead& lookahead) const;
  void store(const Context& context, const Box& box, Source results, Scratch scratch,
             Index slab = 0) const;
  void finish(const Context& context) const;

  [[nodiscard]] Index scratch_size() const;
  [[nodiscard]] Index workspace_size() const { return slabs_ > 1 ? slabs_ * slab_stride_ : 0; }

 private:
  const Microkernels& microkernels_;
  /// Which strides are those of the product.
  size_t product_;
  Index slabs_;
  Index slab_stride_;
  Index workspace_offset_;
  Interpreter on_boxes_;
  Interpreter on_totals_;
  Tiling totals_;
};

}  // namespace jacana::cpu
