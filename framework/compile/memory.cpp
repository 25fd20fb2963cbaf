#include "compile/memory.hpp"

#include <algorithm>
#include <bit>

#include "compile/placement.hpp"

namespace jacana {
namespace {

Index aligned(Index size) { return round_up(size, Executable::alignment); }

/// The places of one function's scratch buffers, workspaces and tape, from offset 0.
class Scratch {
 public:
  Scratch(const Program& program, ScheduledFunction& scheduled, const Backend& backend,
          CompileOptions options)
      : program_(program),
        buffers_(scheduled.function.buffers),
        calls_(scheduled.calls),
        start_(calls_.size()),
        end_(calls_.size()),
        block_of_(buffers_.size(), -1),
        tape_offset_(buffers_.size(), -1) {
    number_calls(scheduled.function.root);
    lay_out_tape();
    for (Stage stage = 0; stage < std::ssize(calls_); ++stage) {
      add_lifetimes(stage, backend, options.low_memory);
    }
    placement_ = place(blocks_);
  }

  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] Index slot_size() const { return slot_size_; }
  [[nodiscard]] Index tape_size() const { return tape_ < 0 ? 0 : blocks_[tape_].size; }
  [[nodiscard]] bool is_on_tape(int buffer) const { return tape_offset_[buffer] >= 0; }

  [[nodiscard]] Index offset_of(int buffer) const {
    if (is_on_tape(buffer)) return placement_.offsets[tape_] + tape_offset_[buffer];
    return placement_.offsets[block_of_[buffer]];
  }

  [[nodiscard]] Index workspace_of(const KernelCall& call) const {
    return placement_.offsets[workspaces_.at(&call)];
  }

  [[nodiscard]] std::vector<Executable::Temporary> temporaries(Index base) const {
    using enum Executable::Temporary::Use;
    std::vector<Executable::Temporary> all;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const auto [size, first, last] = blocks_[i];
      all.push_back({result, base + placement_.offsets[i], size, first, last});
    }
    for (const auto& [call, block] : workspaces_) all[block].use = workspace;
    if (tape_ >= 0) all[tape_].use = tape;
    return all;
  }

 private:
  /// Time counts calls, as if every stage ran once.
  void number_calls(Stage stage) {
    start_[stage] = now_;
    now_ += std::ssize(calls_[stage]);
    for (Stage child = stage + 1; child < std::ssize(calls_); ++child) {
      if (program_.stages()[child].parent == stage) number_calls(child);
    }
    end_[stage] = now_ - 1;
  }

  // Each recording stage has its own use for a slot, since only one of them runs for a frame.
  void lay_out_tape() {
    std::map<Stage, Index> filled;
    for (Stage stage = 0; stage < std::ssize(calls_); ++stage) {
      for (const KernelCall& call : calls_[stage]) {
        for (const int read : call.reads) {
          const Buffer& buffer = buffers_[read];
          if (is_on_tape(read) || !program_.crosses_tape(buffer.stage, stage)) continue;
          Index& size = filled[program_.outermost(stage, StageSpec::Tape::records)];
          tape_offset_[read] = std::exchange(size, size + aligned(buffer.size));
          slot_size_ = std::max(slot_size_, size);
        }
      }
    }
    if (filled.empty()) return;
    const StageSpec& recorder = program_.stages()[filled.begin()->first];
    tape_ = add_block({element_count({recorder.slots, slot_size_}), start_[recorder.parent],
                       end_[recorder.parent]});
  }

  void add_lifetimes(Stage stage, const Backend& backend, bool low_memory) {
    Index time = start_[stage];
    for (KernelCall& call : calls_[stage]) {
      const Index until =
          std::min(time + (low_memory ? 0 : backend.slack(call.kernel)), end_[stage]);
      for_each_operand(call, [&](const Operand&, int buffer) {
        touch(buffer, stage, time);
        touch(buffer, stage, until);
      });
      call.kernel.workspace_size = backend.workspace_size(call.kernel);
      if (call.kernel.workspace_size > 0) {
        workspaces_[&call] = add_block({aligned(call.kernel.workspace_size), time, until});
      }
      ++time;
    }
  }

  void touch(int number, Stage stage, Index time) {
    const Buffer& buffer = buffers_[number];
    if (buffer.kind != Buffer::Kind::scratch || is_on_tape(number)) return;
    if (block_of_[number] < 0) block_of_[number] = add_block({aligned(buffer.size), time, time});
    // What a loop reads from outside must last through all of its turns.
    const Stage loop = program_.outermost_loop(buffer.stage, stage);
    Index& last = blocks_[block_of_[number]].last;
    last = std::max(last, loop == no_stage ? time : end_[loop]);
  }

  Index add_block(const Lifetime& block) {
    blocks_.push_back(block);
    return std::ssize(blocks_) - 1;
  }

  const Program& program_;
  const std::vector<Buffer>& buffers_;
  Schedule& calls_;

  Index now_ = 0;
  std::vector<Index> start_;
  /// The time of the last call in a stage or below it.
  std::vector<Index> end_;

  std::vector<Lifetime> blocks_;
  std::vector<Index> block_of_;
  std::map<const KernelCall*, Index> workspaces_;
  std::vector<Index> tape_offset_;
  Index tape_ = -1;
  Index slot_size_ = 0;
  Placement placement_;
};

/// The part of the arena that lasts: variables, literals and constants.
class Fixtures {
 public:
  explicit Fixtures(Executable& executable) : executable_(executable) {}

  void add_variable(const VariableSpec& spec, const Order& order, bool is_used) {
    const Index size = element_count(spec.shape);
    executable_.variables.push_back({is_used || spec.kept ? take(size, spec.purpose) : -1, size,
                                     spec.shape, dense_strides(spec.shape, order)});
  }

  Index offset_of(const Buffer& buffer) {
    if (buffer.kind == Buffer::Kind::variable) return executable_.variables[buffer.variable].offset;
    const auto [known, is_new] =
        literals_.try_emplace({buffer.literal, std::bit_cast<std::uint64_t>(buffer.constant)});
    if (is_new) {
      known->second = take(buffer.size, "tables");
      executable_.literals.push_back(
          {known->second, buffer.kind == Buffer::Kind::literal
                              ? *buffer.literal
                              : Tensor({}, std::span(&buffer.constant, 1))});
    }
    return known->second;
  }

 private:
  Index take(Index size, const std::string& purpose) {
    executable_.parts[purpose] += aligned(size);
    return std::exchange(executable_.arena_size, executable_.arena_size + aligned(size));
  }

  Executable& executable_;
  std::map<std::pair<const Tensor*, std::uint64_t>, Index> literals_;
};

/// Calls `visit(operand, buffer)` for every operand of every call.
template <class Visit>
void for_each_use(std::vector<ScheduledFunction>& functions, const Visit& visit) {
  for (ScheduledFunction& scheduled : functions) {
    for (std::deque<KernelCall>& stage : scheduled.calls) {
      for (KernelCall& call : stage) {
        for_each_operand(call, [&](Operand& operand, int buffer) {
          visit(operand, scheduled.function.buffers[buffer]);
        });
      }
    }
  }
}

void place_fixtures(const Program& program, std::vector<ScheduledFunction>& functions,
                    const std::vector<Order>& orders, Executable& executable) {
  std::vector<bool> is_used(orders.size());
  for_each_use(functions, [&](const Operand&, const Buffer& buffer) {
    if (buffer.kind == Buffer::Kind::variable) is_used[buffer.variable] = true;
  });
  Fixtures fixtures(executable);
  for (size_t i = 0; i < orders.size(); ++i) {
    fixtures.add_variable(program.variables()[i], orders[i], is_used[i]);
  }
  for_each_use(functions, [&](Operand& operand, const Buffer& buffer) {
    if (buffer.kind != Buffer::Kind::scratch) operand.offset += fixtures.offset_of(buffer);
  });
}

void write_kernels(ScheduledFunction& scheduled, const Scratch& scratch, Index base,
                   Executable& executable) {
  for (size_t stage = 0; stage < scheduled.calls.size(); ++stage) {
    // Each call goes as its kernel comes, so that there are never two of each.
    for (std::deque<KernelCall>& calls = scheduled.calls[stage]; !calls.empty();
         calls.pop_front()) {
      KernelCall& call = calls.front();
      for_each_operand(call, [&](Operand& operand, int buffer) {
        if (scheduled.function.buffers[buffer].kind != Buffer::Kind::scratch) return;
        operand.offset += base + scratch.offset_of(buffer);
        operand.on_tape = scratch.is_on_tape(buffer);
      });
      if (call.kernel.workspace_size > 0) {
        call.kernel.workspace_offset = base + scratch.workspace_of(call);
      }
      executable.kernels[stage].push_back(std::move(call.kernel));
    }
  }
}

}  // namespace

Executable plan_memory(const Program& program, std::vector<ScheduledFunction> functions,
                       const std::vector<Order>& orders, const Backend& backend,
                       CompileOptions options) {
  Executable executable;
  executable.kernels.resize(program.stages().size());
  // Workspaces are asked for while offsets are still relative, as they were for `fuses`.
  std::vector<Scratch> scratches;
  scratches.reserve(functions.size());
  for (ScheduledFunction& scheduled : functions)
    scratches.emplace_back(program, scheduled, backend, options);
  place_fixtures(program, functions, orders, executable);

  const Index base = executable.arena_size;
  Index tape = 0;
  for (size_t i = 0; i < functions.size(); ++i) {
    const Scratch& scratch = scratches[i];
    write_kernels(functions[i], scratch, base, executable);
    executable.temporaries[functions[i].function.root] = scratch.temporaries(base);
    executable.arena_size = std::max(executable.arena_size, base + scratch.placement().size);
    executable.live_size = std::max(executable.live_size, base + scratch.placement().live);
    executable.slot_size = std::max(executable.slot_size, scratch.slot_size());
    tape = std::max(tape, scratch.tape_size());
  }
  if (tape > 0) executable.parts["results kept for each frame"] = tape;
  executable.parts["working space"] = executable.arena_size - base - tape;
  return executable;
}

}  // namespace jacana
