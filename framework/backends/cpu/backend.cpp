#include "backends/cpu/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/axes.hpp"
#include "backends/cpu/convolution/algorithm.hpp"
#include "backends/cpu/matmul.hpp"
#include "backends/cpu/subnormals.hpp"
#include "base/error.hpp"
#include "base/system.hpp"

namespace jacana {
namespace cpu {
namespace {

class AllReduceRunner final : public Runner {
 public:
  explicit AllReduceRunner(const Kernel& kernel) : part_(kernel.inputs[0]), total_(kernel.output) {}

  void run(const Context& context) const override {
    const std::span total(context.at(total_), element_count(total_.shape));
    if (context.at(part_) != total.data())
      std::copy_n(context.at(part_), total.size(), total.data());
    if (context.ranks != nullptr) context.ranks->sum(total);
  }

 private:
  Operand part_;
  Operand total_;
};

RunnerPointer runner_for(const CpuInfo& cpu_info, const Kernel& kernel) {
  switch (kernel.op) {
    case Op::pointwise: return pointwise_runner(cpu_info, kernel);
    case Op::copy: return copy_runner(cpu_info, kernel.inputs[0], kernel.output);
    case Op::sum:
    case Op::reduce_max: return reduction_runner(cpu_info, kernel);
    case Op::gather:
    case Op::scatter: return gather_runner(cpu_info, kernel);
    case Op::take:
    case Op::scatter_add: return take_runner(kernel);
    case Op::pool_choice:
    case Op::pool_take:
    case Op::pool_put: return pooling_runner(cpu_info, kernel);
    case Op::uniform:
    case Op::normal: return noise_runner(kernel);
    case Op::all_reduce: return std::make_unique<AllReduceRunner>(kernel);
    case Op::matmul: return matmul_runner(cpu_info, kernel);
    case Op::conv:
    case Op::conv_transpose:
    case Op::conv_weight: return convolution_runner(cpu_info, kernel);
    case Op::pack:
      return kernel.attributes.packed_for == Op::matmul ? factor_pack_runner(cpu_info, kernel)
                                                        : pack_runner(cpu_info, kernel);
    JACANA_CASES_WITHOUT_KERNELS:
      break;
  }
  fail("the CPU back end has no kernel for {}", row_of(kernel.op).name);
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const Microkernels& microkernels, Index threads, bool generates_loops, Index size,
              Collective* ranks)
      : microkernels_(microkernels),
        loops_(microkernels.lanes),
        cpu_info_{microkernels_, threads, generates_loops ? &loops_ : nullptr},
        arena_(size),
        pool_(static_cast<int>(threads)),
        ranks_(ranks) {}

  int load(std::vector<Kernel> kernels) override {
    std::vector<RunnerPointer> runners;
    for (const Kernel& kernel : kernels) {
      if (element_count(kernel.output.shape) == 0) continue;
      runners.push_back(runner_for(cpu_info_, kernel));
      pool_.reserve_scratch(runners.back()->scratch_size());
    }
    programs_.push_back(std::move(runners));
    return static_cast<int>(programs_.size()) - 1;
  }

  void run(int program, Index tape_offset) override {
    const FlushSubnormals flush;
    const Context context{arena_.data(), tape_offset, pool_, ranks_};
    for (const RunnerPointer& runner : programs_[program]) runner->run(context);
  }

  void upload(Index offset, ConstFloatSpan numbers) override {
    copy_numbers(numbers, host_view(offset, numbers.size()));
  }
  void download(Index offset, FloatSpan numbers) override {
    copy_numbers(host_view(offset, numbers.size()), numbers);
  }
  void copy(Index from, Index to, Index size) override {
    if (from == to) return;
    in_parts(size, [&](Range part) {
      std::copy_n(arena_.data() + from + part.begin, part.size, arena_.data() + to + part.begin);
    });
  }
  void zero(Index offset, Index size) override {
    in_parts(size, [&](Range part) {
      std::fill_n(arena_.data() + offset + part.begin, part.size, 0.0F);
    });
  }
  FloatSpan host_view(Index offset, Index size) override {
    return std::span(arena_.data() + offset, size);
  }

  void share_out(Index count, const std::function<void(Index)>& task) override {
    const FlushSubnormals flush;  // as on the other threads
    pool_.run(count, [&](Index number, Scratch /*scratch*/) { task(number); });
  }

  void start_all_reduce(Index offset, Index size) override {
    if (ranks_ != nullptr) ranks_->start_sum(host_view(offset, size));
  }
  void wait_for_all_reduces() override {
    if (ranks_ != nullptr) ranks_->finish_sums();
  }

 private:
  template <class Work>
  void in_parts(Index size, const Work& work) {
    const Cut parts = cut_evenly(size, 16384, line_size);
    pool_.run(parts.count(), [&](Index task, Scratch /*scratch*/) { work(parts[task]); });
  }

  Microkernels microkernels_;
  LoopCache loops_;
  CpuInfo cpu_info_;
  Pages arena_;
  ThreadPool pool_;
  Collective* ranks_;
  std::vector<std::vector<RunnerPointer>> programs_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Microkernels& microkernels, Index threads, const CpuOptions& options)
      : microkernels_(options.bfloat16 ? with_bfloat16(microkernels) : microkernels),
        threads_(threads),
        options_(options) {}

  [[nodiscard]] std::string name() const override {
    return fmt::format(
        "cpu {}{}{}", microkernels_.name,
        microkernels_.multiply == microkernels_.multiply_bfloat16 ? ", bfloat16" : "",
        options_.winograd ? "" : ", no winograd");
  }
  [[nodiscard]] Precision precision() const override { return Precision::float32; }

  [[nodiscard]] ConvolutionMethod method(const Convolution& convolution,
                                         ConvolutionNeeds needs) const override {
    if (!options_.winograd) needs.exact_ties = true;
    return method_for(microkernels_, convolution,
                      cheapest_algorithm(microkernels_, convolution, needs));
  }

  [[nodiscard]] Index packed_factor_size(Index depth, Index columns) const override {
    return cpu::packed_factor_size(microkernels_, depth, columns);
  }

  [[nodiscard]] bool fuses(const Kernel& /*kernel*/) const override { return true; }

  [[nodiscard]] Index workspace_size(const Kernel& kernel) const override {
    const bool sums_in_parts = kernel.op == Op::sum || kernel.op == Op::reduce_max ||
                               kernel.op == Op::matmul || kernel.op == Op::conv_weight;
    if (!sums_in_parts || element_count(kernel.output.shape) == 0) return 0;
    return runner_for({microkernels_, threads_}, kernel)->workspace_size();
  }

  [[nodiscard]] std::unique_ptr<const Backend> on_one_thread() const override {
    return std::make_unique<CpuBackend>(microkernels_, 1, options_);
  }

  [[nodiscard]] std::unique_ptr<Executor> open(Index size, Collective* ranks) const override {
    return std::make_unique<CpuExecutor>(microkernels_, threads_, options_.generated_loops, size,
                                         ranks);
  }

 private:
  Microkernels microkernels_;
  Index threads_;
  CpuOptions options_;
};

std::string default_instruction_set() {
  const char* const chosen = std::getenv("JACANA_INSTRUCTION_SET");
  return chosen != nullptr && *chosen != 0 ? chosen : instruction_sets()[0];
}

}  // namespace
}  // namespace cpu

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const cpu::Microkernels* microkernels : cpu::supported_microkernels())
    names.emplace_back(microkernels->name);
  return names;
}

std::shared_ptr<const Backend> cpu_backend(int threads, const CpuOptions& options) {
  const std::string instruction_set =
      options.instruction_set.empty() ? cpu::default_instruction_set() : options.instruction_set;
  for (const cpu::Microkernels* microkernels : cpu::supported_microkernels()) {
    if (microkernels->name != instruction_set) continue;
    return std::make_shared<cpu::CpuBackend>(*microkernels, threads > 0 ? threads : usable_cores(),
                                             options);
  }
  refuse(
      "JACANA_INSTRUCTION_SET is '{}', but this processor runs only {}; unset it or name one of "
      "those",
      instruction_set, fmt::join(instruction_sets(), ", "));
}

}  // namespace jacana
