#pragma once

// A runner is a kernel made ready: its blocks are chosen and its tables built once, so that running
// it allocates nothing. How work is shared among threads never changes the order of a sum.

#include <memory>

#include "backends/collective.hpp"
#include "backends/cpu/jit/loop.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/cpu/vector/microkernels.hpp"
#include "backends/kernel.hpp"

namespace jacana::cpu {

/// The fewest numbers that are worth a task of their own in a simple loop.
constexpr Index least_shared_size = 1024;

/// What kernels are made ready for.
struct CpuInfo {
  const Microkernels& microkernels;
  Index threads;
  /// Null where pointwise programs are only interpreted.
  LoopCache* loops = nullptr;
};

/// What they run with.
struct Context {
  float* arena;
  Index tape_offset;
  ThreadPool& pool;
  Collective* ranks;

  [[nodiscard]] float* at(const Operand& operand) const {
    return arena + operand.offset + (operand.on_tape ? tape_offset : 0);
  }
};

class Runner {
 public:
  virtual ~Runner() = default;

  virtual void run(const Context& context) const = 0;
  /// The floats that each thread needs for itself.
  [[nodiscard]] virtual Index scratch_size() const { return 0; }
  /// The floats that it needs in the arena, which do not depend on the number of threads.
  [[nodiscard]] virtual Index workspace_size() const { return 0; }
};

using RunnerPointer = std::unique_ptr<const Runner>;

RunnerPointer pointwise_runner(const CpuInfo& cpu_info, const Kernel& kernel);
RunnerPointer copy_runner(const CpuInfo& cpu_info, const Operand& from, const Operand& to);
RunnerPointer reduction_runner(const CpuInfo& cpu_info, const Kernel& kernel);
RunnerPointer gather_runner(const CpuInfo& cpu_info, const Kernel& kernel);
RunnerPointer pooling_runner(const CpuInfo& cpu_info, const Kernel& kernel);
RunnerPointer take_runner(const Kernel& kernel);
RunnerPointer noise_runner(const Kernel& kernel);
RunnerPointer convolution_runner(const CpuInfo& cpu_info, const Kernel& kernel);
RunnerPointer pack_runner(const CpuInfo& cpu_info, const Kernel& kernel);

}  // namespace jacana::cpu
