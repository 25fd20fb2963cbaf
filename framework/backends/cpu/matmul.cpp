// Matrix products. A task makes a block of results. For each stretch of the depth it takes one
// panel of B after another, and passes all its rows of A over that.
//
// The panels are packed beforehand where B stays the same for many products, and a narrow B is a
// panel as it lies. Otherwise each task copies them. A is read where it lies, unless it lies by
// columns, which would crowd into a few cache sets.

#include "backends/cpu/matmul.hpp"

#include <bit>

#include "backends/cpu/epilogue.hpp"

namespace jacana::cpu {
namespace {

constexpr Index matmul_block = 256;
/// With no copy of B to pay for, a lower block keeps its results nearer to the processor.
constexpr Index low_matmul_block = 24576;
constexpr Index matmul_stretch = shallow_depth;
/// With no more rows of A than this, a copy of B would be read too seldom to pay.
constexpr Index few_matmul_rows = 12;
/// A smaller product is done before a second thread would have joined in.
constexpr Index least_shared_multiply_adds = Index{1} << 15;
/// Packing keeps a second copy. A larger B comes from main memory anyway, which hides its copying.
constexpr Index largest_packed_factor = Index{1} << 18;

Cut panels_of(const Microkernels& microkernels, Index columns) {
  const Index width = round_up(columns, microkernels.lanes);
  return cut_evenly(width, microkernels.panel_vectors * microkernels.lanes, microkernels.lanes);
}

/// A power of two of them, so that each thread tends to sum the rows that it has just computed.
Cut slabs_of_matmul(const Kernel& kernel) {
  const Index depth = kernel.inputs[0].shape.back();
  const Index blocks = ceil_div(element_count(kernel.output.shape), 64 * 64);
  const Index slabs = std::min(preferred_tasks / blocks, depth / (blocks == 1 ? 96 : 256));
  return cut_evenly(depth, ceil_div(depth, std::bit_floor<size_t>(std::max<Index>(1, slabs))));
}

bool has_packed_factor(const Kernel& kernel) { return kernel.attributes.algorithm != 0; }

/// Whether the epilogue only adds the product to an array, in place, as the sum of a gradient does.
bool only_accumulates(const PointwiseProgram& program) {
  if (program.instructions.size() != 3 || program.inputs.size() != 1) return false;
  const Instruction& last = program.instructions[2];
  return program.results == std::vector{2} && last.function == Function::add &&
         last.arguments[0] != last.arguments[1] &&
         is_same_array(program.inputs[0], program.outputs[0]);
}

/// The output's axes: the stack, the rows and the columns. Where B stays the same along the stack,
/// that joins the rows if all operands allow it. The strides end with those of A and of B.
Axes axes_of_matmul(const Kernel& kernel) {
  Axes axes = epilogue_axes(kernel);
  const size_t rank = axes.size();
  for (size_t i = 0; i < rank; ++i) {
    const bool moves_b = i + 2 < rank && !has_packed_factor(kernel);
    axes[i].strides.push_back(i + 1 < rank ? kernel.inputs[0].strides[i] : 0);
    axes[i].strides.push_back(moves_b ? kernel.inputs[1].strides[i] : 0);
  }
  const Axis columns = axes.back();
  axes.pop_back();
  axes = merged(axes);
  if (axes.empty() || axes.back().strides.back() != 0) {
    axes.push_back({1, std::vector<Index>(columns.strides.size())});
  }
  axes.push_back(columns);
  return padded_to(axes, 3, columns.strides.size());
}

class MatmulRunner final : public Runner {
 public:
  MatmulRunner(const CpuInfo& cpu_info, const Kernel& kernel)
      : microkernels_(cpu_info.microkernels),
        a_(kernel.inputs[0]),
        b_(kernel.inputs[1]),
        output_(program_of(kernel).outputs[0]),
        axes_(axes_of_matmul(kernel)),
        a_number_(axes_[0].strides.size() - 2),
        slabs_(slabs_of_matmul(kernel)),
        epilogue_(cpu_info, kernel, axes_, slabs_.count()),
        panels_(panels_of(microkernels_, length(2))),
        is_packed_(has_packed_factor(kernel)),
        copies_a_(a_.strides.back() > 4 * line_size),
        copies_b_(!is_packed_ && (b_.strides.back() > 1 || (b_.strides.end()[-2] > panels_.tile &&
                                                            length(1) > few_matmul_rows))),
        writes_output_((kernel.program.empty() || only_accumulates(kernel.program)) &&
                       slabs_.count() == 1 && panels_.total == length(2)),
        adds_to_output_(writes_output_ && !kernel.program.empty()) {
    cut_blocks(multiply_adds(kernel) < least_shared_multiply_adds ? 1 : cpu_info.threads);
    // Without gaps between its rows, the epilogue can read the block where it lies.
    const bool is_one_pass = slabs_.tile <= matmul_stretch && cuts_[2].count() == 1;
    const Index width = is_one_pass ? length(2) : round_up(cuts_[2].tile, microkernels_.lanes);
    c_strides_ =
        writes_output_ ? strides_of(a_number_ - 1) : Triple{cuts_[1].tile * width, width, 1};
    a_rows_ = copies_a_ ? multiples(1, cuts_[1].tile) : row_table(strides_of(a_number_));
    a_steps_ = multiples(copies_a_ ? skewed(cuts_[1].tile) : a_.strides.back(), matmul_stretch);
    c_rows_ = row_table(c_strides_);
  }

  void run(const Context& context) const override {
    context.pool.run(task_count(), [&](Index task, Scratch scratch) {
      Box box;
      for (size_t axis = 3; axis-- > 0;) {
        const Range range = cuts_[axis][take_digit(task, cuts_[axis].count())];
        box.start[axis] = range.begin;
        box.size[axis] = range.size;
      }
      const Index slab = take_digit(task, slabs_.count());
      box.outer = task;
      float* const c = writes_output_
                           ? place_of(box, axes_, a_number_ - 1, context.at(output_)).data
                           : scratch.take(block_size());
      Lookahead lookahead;
      epilogue_.foresee(context, box, 1, lookahead);
      multiply(context, box, slabs_[slab], c, lookahead, scratch);
      if (!writes_output_) epilogue_.store(context, box, {c, c_strides_}, scratch, slab);
    });
    epilogue_.finish(context);
  }

  [[nodiscard]] Index scratch_size() const override {
    return Scratch::size_of(block_size()) + panel_size() + a_copy_size() + epilogue_.scratch_size();
  }
  [[nodiscard]] Index workspace_size() const override { return epilogue_.workspace_size(); }

 private:
  // A block's three axes are the last of the stack, the rows and the columns.
  [[nodiscard]] const Axis& axis_of(Index axis) const { return axes_.end()[axis - 3]; }
  [[nodiscard]] Index length(Index axis) const { return axis_of(axis).size; }
  [[nodiscard]] Triple strides_of(size_t operand) const {
    return {axis_of(0).strides[operand], axis_of(1).strides[operand], axis_of(2).strides[operand]};
  }

  [[nodiscard]] std::vector<Index> row_table(const Triple& strides) const {
    std::vector<Index> table(cuts_[0].tile * cuts_[1].tile);
    for (Index i = 0; i < std::ssize(table); ++i) {
      table[i] = i / cuts_[1].tile * strides[0] + i % cuts_[1].tile * strides[1];
    }
    return table;
  }

  [[nodiscard]] Product::Runs a_runs() const {
    if (length(0) * length(1) <= few_matmul_rows) return Product::Runs::nowhere;
    if (a_.strides.back() == 1) return Product::Runs::along_rows;
    return strides_of(a_number_)[1] == 1 ? Product::Runs::along_columns : Product::Runs::nowhere;
  }

  [[nodiscard]] Index task_count() const {
    return position_count({axes_.begin(), axes_.end() - 3}) * slabs_.count() * cuts_[0].count() *
           cuts_[1].count() * cuts_[2].count();
  }
  [[nodiscard]] Index block_size() const {
    return writes_output_ ? 0 : cuts_[0].tile * c_strides_[0] + line_size;
  }
  [[nodiscard]] Index panel_size() const {
    return matmul_stretch * round_up(panels_.tile, line_size);
  }
  [[nodiscard]] Index a_copy_size() const { return matmul_stretch * skewed(cuts_[1].tile); }

  void cut_blocks(Index threads) {
    auto& [planes, rows, columns] = cuts_;
    const bool is_tall = copies_a_ || copies_b_;
    columns = cut_evenly(length(2), matmul_block, panels_.tile);
    const Index height = is_tall
                             ? matmul_block
                             : std::clamp<Index>(low_matmul_block / columns.tile, 1, matmul_block);
    rows = cut_evenly(length(1), height);
    const bool spans_planes =
        a_.strides.back() <= 1 && axis_of(0).strides.back() == 0 && rows.count() == 1;
    planes = cut_evenly(length(0), spans_planes ? height / rows.tile : 1);
    if (threads == 1) return;

    // Threads that share out the rows each keep the same samples in their cache, from one kernel to
    // the next. That is worth it unless each would then copy B for few rows.
    const Index least_rows = copies_b_ ? 96 : 8;
    Cut& outer = planes.tile > 1 ? planes : rows;
    const Index unit = planes.tile > 1 ? rows.tile : 1;
    const Index before = task_count() / columns.count() / outer.count();
    const Index tile = ceil_div(outer.total, round_up(outer.count(), threads));
    if (before % threads != 0 && tile * unit >= least_rows) outer.tile = tile;

    while (task_count() < 4 * threads && task_count() % threads != 0 &&
           columns.tile > panels_.tile) {
      columns = cut_evenly(columns.total, columns.tile / 2, panels_.tile);
    }
    while (task_count() < threads && planes.tile == 1 && rows.tile >= 32) {
      rows = cut_evenly(rows.total, ceil_div(rows.tile, 2));
    }
  }

  void multiply(const Context& context, const Box& box, Range depth, float* c, Lookahead& lookahead,
                Scratch scratch) const {
    float* const panel = scratch.take(panel_size());
    float* const a_copy = scratch.take(a_copy_size());
    const float* const a = place_of(box, axes_, a_number_, context.at(a_)).data;
    const float* const b = place_of(box, axes_, a_number_ + 1, context.at(b_)).data;
    const Cut stretches = cut_evenly(depth.size, matmul_stretch, 2 * line_size);
    for (Index stretch = 0; stretch < stretches.count(); ++stretch) {
      const Index first = depth.begin + stretches[stretch].begin;
      Product product{.a = a + first * a_.strides.back(),
                      .rows = a_rows_.data(),
                      .row_count = box.size[0] * box.size[1],
                      .steps = a_steps_.data(),
                      .depth = stretches[stretch].size,
                      .a_runs = a_runs(),
                      .c_rows = c_rows_.data(),
                      .accumulate = stretch > 0 || adds_to_output_,
                      .lookahead = &lookahead};
      if (copies_a_) {
        microkernels_.copy({product.a, {0, a_.strides.back(), strides_of(a_number_)[1]}},
                           {a_copy, {0, skewed(cuts_[1].tile), 1}},
                           {1, product.depth, product.row_count});
        product.a = a_copy;
      }
      // The last panel comes first, since its last vector may reach into the block's next row.
      for (Index column = (box.size[2] - 1) / panels_.tile * panels_.tile; column >= 0;
           column -= panels_.tile) {
        product.c = c + column;
        aim_at_panel(product, b, first,
                     {box.start[2] + column, std::min(panels_.tile, box.size[2] - column)}, panel);
        microkernels_.multiply(product);
      }
    }
  }

  /// Gives the product B's rows from `first` on, in these columns. They may be copied to `room`.
  void aim_at_panel(Product& product, const float* b, Index first, Range columns,
                    float* room) const {
    product.b_stride = product.width = round_up(columns.size, microkernels_.lanes);
    if (is_packed_) {
      const Index depth = a_.shape.back();
      product.b = b + columns.begin * depth + first * product.width;
      product.upcoming_size = columns.begin > 0 ? product.depth * panels_.tile : 0;
      product.upcoming =
          b + std::max<Index>(columns.begin - panels_.tile, 0) * depth + first * panels_.tile;
      return;
    }
    const Triple strides{0, b_.strides.end()[-2], b_.strides.back()};
    product.b = b + first * strides[1] + columns.begin * strides[2];
    if (!copies_b_) {
      product.b_stride = strides[1];
      return;
    }
    microkernels_.copy({product.b, strides}, {room, {0, product.width, 1}},
                       {1, product.depth, columns.size});
    product.b = room;
  }

  const Microkernels& microkernels_;
  Operand a_;
  Operand b_;
  Operand output_;
  Axes axes_;
  /// Which strides in `axes_` are those of A. The output's come before them, and B's after.
  size_t a_number_;
  Cut slabs_;
  Epilogue epilogue_;
  Cut panels_;
  bool is_packed_;
  bool copies_a_;
  bool copies_b_;
  /// Whether the products go straight to the output, with no block in between.
  bool writes_output_;
  bool adds_to_output_;
  std::array<Cut, 3> cuts_;
  Triple c_strides_{};
  std::vector<Index> a_rows_;
  std::vector<Index> a_steps_;
  std::vector<Index> c_rows_;
};

/// Writes B as [panel, depth, width].
class FactorPackRunner final : public Runner {
 public:
  FactorPackRunner(const CpuInfo& cpu_info, const Kernel& kernel)
      : microkernels_(cpu_info.microkernels),
        b_(kernel.inputs[0]),
        packed_(kernel.output),
        panels_(panels_of(microkernels_, b_.shape[1])) {}

  void run(const Context& context) const override {
    context.pool.run(panels_.count(), [&](Index task, Scratch /*scratch*/) {
      const auto [first, width] = panels_[task];
      const Index depth = b_.shape[0];
      const Index columns = std::min(width, b_.shape[1] - first);
      float* const panel = context.at(packed_) + first * depth;
      if (columns < width) std::fill_n(panel, depth * width, 0.0F);
      microkernels_.copy(
          {context.at(b_) + first * b_.strides[1], {0, b_.strides[0], b_.strides[1]}},
          {panel, {0, width, 1}}, {1, depth, columns});
    });
  }

 private:
  const Microkernels& microkernels_;
  Operand b_;
  Operand packed_;
  Cut panels_;
};

}  // namespace

RunnerPointer matmul_runner(const CpuInfo& cpu_info, const Kernel& kernel) {
  return std::make_unique<MatmulRunner>(cpu_info, kernel);
}

Index packed_factor_size(const Microkernels& microkernels, Index depth, Index columns) {
  const Index size = depth * panels_of(microkernels, columns).total;
  return size <= largest_packed_factor ? size : 0;
}

RunnerPointer factor_pack_runner(const CpuInfo& cpu_info, const Kernel& kernel) {
  return std::make_unique<FactorPackRunner>(cpu_info, kernel);
}

}  // namespace jacana::cpu
