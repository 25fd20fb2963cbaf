#pragma once

// What a back end is given to run. All numbers in one arena have one precision, and offsets,
// strides and sizes count numbers, not bytes.

#include <string>
#include <vector>

#include "base/dims.hpp"
#include "base/shape.hpp"
#include "graph/op.hpp"

namespace jacana {

/// An array in the arena. A stride of 0 repeats an element, and an axis of length 1 has stride 0.
/// Buffers start on 64-byte boundaries, but an operand may be a slice from within one.
struct Operand {
  Index offset = 0;
  /// Whether it is kept for each frame: its place is then `offset` plus the run's tape offset.
  bool on_tape = false;
  Dims shape;
  Dims strides;
};

/// One step of a pointwise program. It defines one register, which has the instruction's number.
struct Instruction {
  enum class Kind : std::uint8_t {
    load,      ///< the program's input number `arguments[0]`
    constant,  ///< `number`
    product,   ///< the element that the kernel's own operation has just computed
    apply,     ///< `function` of the registers `arguments`
  };

  Kind kind = Kind::load;
  Function function = Function::identity;
  std::array<int, 3> arguments{};
  double number = 0;
};

/// Fused pointwise functions. Every operand has the shape of the kernel's output. An output may
/// be the very same array as an input, whose loads then all come before the instruction whose
/// register it receives; otherwise no output overlaps another operand.
struct PointwiseProgram {
  std::vector<Operand> inputs;
  std::vector<Instruction> instructions;
  std::vector<Operand> outputs;
  /// The register that each output receives.
  std::vector<int> results;

  [[nodiscard]] bool empty() const { return instructions.empty(); }
};

/// One operation of graph/op.hpp, on operands. Sources, `named` nodes and views need no kernel, and
/// concat arrives as copies.
///
/// - pointwise: `program` does all the work. Its outputs, like an epilogue's, keep the axis order
///   of `output`, and may be slices of larger buffers. Inputs have any strides, but nearly always
///   0 or 1 on the outputs' innermost axis.
/// - copy: between any strides. The output may be a slice of a larger buffer.
/// - convolutions: images are dense and channels-last, with any number of leading axes. Weights are
///   as the back end's ConvolutionMethod asks.
/// - matmul: the operands have one rank, with stride 0 on broadcast axes. Each input matrix has
///   dense rows or dense columns, which may lie apart, and the output is row-major. With the
///   `algorithm` 1, the right factor is one matrix that a pack kernel has prepared.
/// - sum, reduce_max, gather, scatter and pooling: the first input and the output are dense, with
///   their axes in the same order. Positions and weights are row-major. A choice has the shape of
///   y, with stride 0 on broadcast axes.
/// - take, scatter_add, uniform, normal and all_reduce: dense and row-major.
struct Kernel {
  Op op = Op::pointwise;
  Attributes attributes;
  std::vector<Operand> inputs;
  /// With a program, this has a shape and strides but no place: only the program's outputs do.
  Operand output;
  /// For another operation than pointwise, an epilogue that the back end agreed to fuse.
  PointwiseProgram program;
  /// Scratch space, on a 64-byte boundary and never on the tape, as large as the back end asked.
  Index workspace_offset = 0;
  Index workspace_size = 0;
  /// The layer that it serves.
  std::string label;
};

// For the switches of back ends: the operations that lowering turns into no kernel of their own.
#define JACANA_CASES_WITHOUT_KERNELS \
  case Op::input:                    \
  case Op::constant:                 \
  case Op::literal:                  \
  case Op::detach:                   \
  case Op::named:                    \
  case Op::reshape:                  \
  case Op::permute:                  \
  case Op::broadcast:                \
  case Op::slice:                    \
  case Op::concat

/// A convolution of any of the three kinds, by its sizes.
struct Convolution {
  Op op = Op::conv;
  Geometry geometry;
  /// All leading axes together.
  Index images = 0;
  Index x_channels = 0;
  Index y_channels = 0;
  Pair x_size{};
  Pair y_size{};

  /// The multiply-adds of the plain algorithm.
  [[nodiscard]] double multiply_adds() const;
};

/// The convolution that `op` does between images of the shapes `x` and `y`.
Convolution convolution_of(Op op, const Geometry& geometry, const Shape& x, const Shape& y);
Convolution convolution_of(const Kernel& kernel);

/// The multiply-adds of a convolution or matmul by the plain algorithm, and 0 for other kernels.
double multiply_adds(const Kernel& kernel);

}  // namespace jacana
