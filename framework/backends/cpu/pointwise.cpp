// Pointwise kernels and copies. Both walk the output in the order of its memory, in boxes of some
// tens of kilobytes.

#include <cstdlib>

#include "backends/cpu/interpreter.hpp"

namespace jacana::cpu {
namespace {

constexpr Index box_volume = 8192;

/// Even a small array is shared out, since each thread has its part in its cache.
Index box_volume_for(const CpuInfo& cpu_info, const Axes& axes) {
  const Index share = ceil_div(position_count(axes), cpu_info.threads);
  return std::clamp(round_up(share, bundle_size), least_shared_size, box_volume);
}

class PointwiseRunner final : public Runner {
 public:
  PointwiseRunner(const CpuInfo& cpu_info, const Kernel& kernel)
      : interpreter_(cpu_info, kernel.program,
                     walk_over(kernel.output.shape, operands_of(kernel.program))),
        volume_(box_volume_for(cpu_info, interpreter_.axes())),
        tiling_(interpreter_.axes(), volume_, volume_) {}

  void run(const Context& context) const override {
    context.pool.run(tiling_.count(), [&](Index task, Scratch scratch) {
      interpreter_.run(context, tiling_[task], zero_source, scratch);
    });
  }

  [[nodiscard]] Index scratch_size() const override { return interpreter_.scratch_size(); }

 private:
  Interpreter interpreter_;
  Index volume_;
  Tiling tiling_;
};

/// Moves the axis along which the source runs next to the last, so that a box holds whole cache
/// lines of both sides.
Axes with_source_rows_inside(Axes axes) {
  const auto runs = [](const Axis& axis) { return std::abs(axis.strides[0]) == 1; };
  const auto found = std::find_if(axes.begin(), axes.end() - 1, runs);
  if (found != axes.end() - 1) std::rotate(found, found + 1, axes.end() - 1);
  return axes;
}

Tiling tiling_of_copy(const CpuInfo& cpu_info, const Axes& axes) {
  const Index volume = box_volume_for(cpu_info, axes);
  const Axis& middle = axes.end()[-2];
  if (std::abs(middle.strides[0]) != 1) return {axes, volume, volume};
  return {axes, volume, std::max<Index>(64, volume / std::max<Index>(1, middle.size))};
}

class CopyRunner final : public Runner {
 public:
  CopyRunner(const CpuInfo& cpu_info, const Operand& from, const Operand& to)
      : microkernels_(cpu_info.microkernels),
        from_(from),
        to_(to),
        axes_(with_source_rows_inside(walk_over(to.shape, {from, to}))),
        tiling_(tiling_of_copy(cpu_info, axes_)) {}

  void run(const Context& context) const override {
    context.pool.run(tiling_.count(), [&](Index task, Scratch /*scratch*/) {
      const Box box = tiling_[task];
      microkernels_.copy(place_of<const float>(box, axes_, 0, context.at(from_)),
                         place_of(box, axes_, 1, context.at(to_)), box.size);
    });
  }

 private:
  const Microkernels& microkernels_;
  Operand from_;
  Operand to_;
  Axes axes_;
  Tiling tiling_;
};

}  // namespace

RunnerPointer pointwise_runner(const CpuInfo& cpu_info, const Kernel& kernel) {
  return std::make_unique<PointwiseRunner>(cpu_info, kernel);
}

RunnerPointer copy_runner(const CpuInfo& cpu_info, const Operand& from, const Operand& to) {
  return std::make_unique<CopyRunner>(cpu_info, from, to);
}

}  // namespace jacana::cpu
