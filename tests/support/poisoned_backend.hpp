#pragma once

// The reference back end, with NaN in all memory that should be dead: the fresh arena, and each
// kernel's outputs and workspace just before it runs. It shows up a plan that reuses live memory.

#include <algorithm>
#include <limits>

#include "backends/reference/backend.hpp"

namespace jacana::testing {

class PoisonedExecutor final : public Executor {
 public:
  PoisonedExecutor(std::unique_ptr<Executor> inner, Index size) : inner_(std::move(inner)) {
    poison(0, size);
  }

  int load(std::vector<Kernel> kernels) override {
    auto& program = programs_.emplace_back();
    for (const Kernel& kernel : kernels) program.emplace_back(kernel, inner_->load({kernel}));
    return static_cast<int>(programs_.size()) - 1;
  }

  void run(int program, Index tape_offset) override {
    for (const auto& [kernel, number] : programs_[program]) {
      poison(kernel.workspace_offset, kernel.workspace_size);
      if (kernel.program.empty()) poison(kernel.output, tape_offset);
      for (const Operand& output : kernel.program.outputs) {
        const auto is_same = [&](const Operand& input) {
          return input.offset == output.offset && input.strides == output.strides;
        };
        if (std::ranges::none_of(kernel.program.inputs, is_same)) poison(output, tape_offset);
      }
      inner_->run(number, tape_offset);
    }
  }

  void upload(Index offset, ConstFloatSpan numbers) override { inner_->upload(offset, numbers); }
  void download(Index offset, FloatSpan numbers) override { inner_->download(offset, numbers); }
  void copy(Index from, Index to, Index size) override { inner_->copy(from, to, size); }
  void zero(Index offset, Index size) override { inner_->zero(offset, size); }
  void start_all_reduce(Index offset, Index size) override {
    inner_->start_all_reduce(offset, size);
  }
  void wait_for_all_reduces() override { inner_->wait_for_all_reduces(); }

 private:
  void poison(Index offset, Index size) {
    fill_numbers(inner_->host_view(offset, size), std::numeric_limits<double>::quiet_NaN());
  }
  void poison(const Operand& operand, Index tape_offset) {
    for (Index position = 0; position < element_count(operand.shape); ++position) {
      Index offset = operand.offset + (operand.on_tape ? tape_offset : 0);
      for (Index axis = 0, rest = position; rest > 0; rest /= operand.shape[axis++]) {
        offset += rest % operand.shape[axis] * operand.strides[axis];
      }
      poison(offset, 1);
    }
  }

  std::unique_ptr<Executor> inner_;
  std::vector<std::vector<std::pair<Kernel, int>>> programs_;
};

/// In float64. As on a GPU, the host cannot reach its arena.
class PoisonedBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "poisoned"; }
  [[nodiscard]] Precision precision() const override { return Precision::float64; }
  [[nodiscard]] ConvolutionMethod method(const Convolution& convolution,
                                         ConvolutionNeeds needs) const override {
    return inner_->method(convolution, needs);
  }
  [[nodiscard]] Index workspace_size(const Kernel& kernel) const override {
    return inner_->workspace_size(kernel);
  }
  [[nodiscard]] std::unique_ptr<Executor> open(Index size, Collective* ranks) const override {
    return std::make_unique<PoisonedExecutor>(inner_->open(size, ranks), size);
  }

 private:
  std::shared_ptr<const Backend> inner_ = reference_backend(Precision::float64);
};

}  // namespace jacana::testing
