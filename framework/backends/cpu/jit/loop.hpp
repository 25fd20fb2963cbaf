#pragma once

// Machine code for whole pointwise programs. It keeps every value in a register, where the
// interpreter writes each to memory and reads it back. The results are the same, bit for bit.

#include <map>
#include <memory>

#include "backends/cpu/jit/trace.hpp"
#include "backends/cpu/vector/microkernels.hpp"

namespace jacana::cpu {

/// Runs a trace over the rows of a box, none of whose sizes is 0. `places` has an entry for each
/// operand, and is used up: the loop adds `strides[1]` to its `data` after each row, and
/// `strides[0]` on top of that after each plane.
using Loop = void (*)(Target* places, Index planes, Index rows, Index width);

/// Null where the processor has no generator, the trace needs too many registers, or the system
/// allows no new code. The pointer keeps the code alive.
std::shared_ptr<const Loop> generate_loop(const Trace& trace, Index lanes);

/// The loops of one executor. A model's layers mostly share a few.
class LoopCache {
 public:
  explicit LoopCache(Index lanes) : lanes_(lanes) {}

  Loop loop_for(const Trace& trace) {
    // A bound, since the memory plan counts no code.
    constexpr size_t most_loops = 128;
    if (loops_.size() == most_loops && !loops_.contains(trace)) return nullptr;
    const auto [entry, is_new] = loops_.try_emplace(trace);
    if (is_new) entry->second = generate_loop(trace, lanes_);
    return entry->second ? *entry->second : nullptr;
  }

 private:
  Index lanes_;
  std::map<Trace, std::shared_ptr<const Loop>> loops_;
};

}  // namespace jacana::cpu
