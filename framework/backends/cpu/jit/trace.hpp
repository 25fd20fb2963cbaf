#pragma once

// A pointwise program as the vector instructions that compute it. They come from the templates that
// the precompiled loops are made of, so both round alike.

#include <optional>
#include <vector>

#include "backends/kernel.hpp"

namespace jacana::cpu {

/// One instruction on vectors. Its value has its number in the trace.
struct VectorOp {
  enum class Kind : std::uint8_t {
    constant,   ///< of the bits `immediate`
    load,       ///< from the operand number `immediate`
    broadcast,  ///< the same, for an operand that has one number for the whole row
    store,      ///< to the operand number `immediate`
    add,
    subtract,
    multiply,
    divide,
    fma,
    sqrt,
    min,  ///< as x86 has them: the second argument, if either is NaN
    max,
    bit_and,
    bit_or,
    shift_left,  ///< by `immediate` bits
    where_greater,
    where_equal,
  };

  Kind kind = Kind::constant;
  std::vector<int> arguments;
  std::uint32_t immediate = 0;

  auto operator<=>(const VectorOp&) const = default;
};

using Trace = std::vector<VectorOp>;

/// `steps` has the stride along a row of each input, then of each output, and last of the product.
/// There is no trace if a row has gaps, or if a function is one that models seldom need.
std::optional<Trace> trace_of(const PointwiseProgram& program, const std::vector<Index>& steps);

}  // namespace jacana::cpu
