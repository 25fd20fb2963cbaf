#pragma once

#include <vector>

#include "backends/cpu/axes.hpp"
#include "backends/cpu/runner.hpp"

namespace jacana::cpu {

/// Whether two operands of a program are one array, as an output and an input may be.
bool is_same_array(const Operand& a, const Operand& b);

/// A kernel's program, or for a product that has none, one that just stores the product.
PointwiseProgram program_of(const Kernel& kernel);

/// A program's inputs, then its outputs.
std::vector<Operand> operands_of(const PointwiseProgram& program);

/// Runs a pointwise program on boxes of its operands.
///
/// A box whose rows fill the vectors well goes to a generated loop, if there is one. Otherwise each
/// instruction is one precompiled vector loop over a tile small enough that all live registers stay
/// in the first-level cache. Operands with dense tiles, or with dense rows of whole bundles, are
/// read and written where they lie, and what is the same for all tiles is computed once for the
/// box.
class Interpreter {
 public:
  /// The numbers in one tile.
  static constexpr Index tile_size = 1024;

  /// The strides in `axes` begin with those of `operands_of(program)`.
  Interpreter(const CpuInfo& cpu_info, const PointwiseProgram& program, Axes axes);

  [[nodiscard]] const Axes& axes() const { return axes_; }
  [[nodiscard]] Index scratch_size() const;

  /// Lists the box's part of the operands. It goes on for `boxes` boxes along the first axis.
  void foresee(const Context& context, const Box& box, Index boxes, Lookahead& lookahead) const;

  /// `product` holds the box's elements of the kernel's own operation, if it has one.
  void run(const Context& context, const Box& box, Source product, Scratch scratch) const;

 private:
  /// Where a register's numbers differ within a box.
  enum class Variety : std::uint8_t { nowhere, along_rows, everywhere };

  struct Step {
    Instruction instruction;
    Variety variety = Variety::nowhere;
    /// For a load: whether an output overwrites the input while it is still needed.
    bool must_copy = false;
    /// Where its register lies in the scratch.
    Index place = 0;
    /// The operands that receive it.
    std::vector<size_t> outputs;
  };
  struct Tile;

  [[nodiscard]] bool has_product() const {
    return steps_[0].instruction.kind == Instruction::Kind::product;
  }
  [[nodiscard]] Variety variety_of(const Instruction& instruction) const;
  void assign_places(const std::vector<size_t>& last_uses);
  [[nodiscard]] bool try_loop(std::span<Target> places, Triple size) const;
  void prepare_columns(const Tile& tile) const;
  void run_tile(const Tile& tile) const;
  [[nodiscard]] Argument run_varying(const Step& step, const Tile& tile) const;
  void apply(const Step& step, const Tile& tile, const Rows& result) const;

  const Microkernels& microkernels_;
  std::vector<Operand> operands_;
  std::vector<size_t> distinct_operands_;
  Axes axes_;
  std::vector<Step> steps_;
  /// The steps that have work to do on every tile.
  std::vector<size_t> busy_steps_;
  /// The most numbers in a tile: fewer than `tile_size` for a program with many live registers.
  Index volume_ = tile_size;
  Index registers_size_ = 0;
  bool prefetches_ = false;
  Loop loop_ = nullptr;
};

}  // namespace jacana::cpu
