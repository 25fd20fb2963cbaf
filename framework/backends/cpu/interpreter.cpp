#include "backends/cpu/interpreter.hpp"

#include <numeric>
#include <utility>

namespace jacana::cpu {
namespace {

using Kind = Instruction::Kind;

/// A kernel that touches no more numbers than this will mostly find them in the cache.
constexpr Index cached_size = Index{1} << 16;

std::span<const int> arguments_of(const Instruction& instruction) {
  const int count = instruction.kind == Kind::apply ? row_of(instruction.function).arguments : 0;
  return {instruction.arguments.data(), static_cast<size_t>(count)};
}

/// For each register, the last instruction that reads it, or else its own.
std::vector<size_t> last_uses_in(const PointwiseProgram& program) {
  std::vector<size_t> last_uses(program.instructions.size());
  for (size_t i = 0; i < last_uses.size(); ++i) {
    last_uses[i] = i;
    for (const int argument : arguments_of(program.instructions[i])) last_uses[argument] = i;
  }
  return last_uses;
}

bool is_overwritten_before(const PointwiseProgram& program, const Operand& input, size_t last_use) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const bool same = is_same_array(program.outputs[i], input);
    if (same && static_cast<size_t>(program.results[i]) < last_use) return true;
  }
  return false;
}

Triple dense_strides(const Triple& size) { return {size[1] * size[2], size[2], 1}; }

/// Writes one row many times. Short rows are repeated in longer runs, which fill the vectors.
void repeat_row(const Microkernels& microkernels, Source row, Index rows, Index width, float* to) {
  const Index first = width < line_size ? std::min(rows, line_size) : rows;
  microkernels.copy({row.data, {0, 0, row.strides[2]}}, {to, {0, width, 1}}, {1, first, width});
  if (first == rows) return;
  const Index run = first * width;
  microkernels.copy({to, {0, 0, 1}}, {to + run, {0, run, 1}}, {1, rows / first - 1, run});
  std::copy_n(to, rows % first * width, to + rows / first * run);
}

}  // namespace

bool is_same_array(const Operand& a, const Operand& b) {
  return a.offset == b.offset && a.on_tape == b.on_tape;
}

PointwiseProgram program_of(const Kernel& kernel) {
  if (!kernel.program.empty()) return kernel.program;
  return {.instructions = {{.kind = Kind::product}}, .outputs = {kernel.output}, .results = {0}};
}

std::vector<Operand> operands_of(const PointwiseProgram& program) {
  std::vector<Operand> operands = program.inputs;
  operands.insert(operands.end(), program.outputs.begin(), program.outputs.end());
  return operands;
}

struct Interpreter::Tile {
  /// Where the box lies in each operand, and in the product.
  const Target* places;
  Source product;
  float* registers;
  /// Where each register's numbers are.
  Argument* values;
  /// Within the box.
  Triple start{};
  Triple size{};
  /// Whether vector loops take the tile row by row, so that its rows may lie anywhere.
  bool by_rows = false;

  [[nodiscard]] Index count() const { return size[0] * size[1] * size[2]; }

  template <class T>
  [[nodiscard]] Strided<T> part_of(Strided<T> box) const {
    box.data += start[0] * box.strides[0] + start[1] * box.strides[1] + start[2] * box.strides[2];
    return box;
  }
  [[nodiscard]] Source input(const Instruction& instruction) const {
    if (instruction.kind == Kind::product) return part_of(product);
    const Target place = part_of(places[instruction.arguments[0]]);
    return {place.data, place.strides};
  }

  /// Whether a vector loop can work on an operand where it lies.
  [[nodiscard]] bool is_usable(const Triple& strides) const {
    return (by_rows && strides[2] == 1) || is_dense(strides);
  }
  /// Between the rows of such an operand.
  [[nodiscard]] Index row_stride(const Triple& strides) const {
    return by_rows && size[1] > 1 ? strides[1] : size[2];
  }
  [[nodiscard]] bool is_dense(const Triple& strides) const {
    return (size[2] == 1 || strides[2] == 1) && (size[1] == 1 || strides[1] == size[2]) &&
           (size[0] == 1 || strides[0] == size[1] * size[2]);
  }
};

Interpreter::Interpreter(const CpuInfo& cpu_info, const PointwiseProgram& program, Axes axes)
    : microkernels_(cpu_info.microkernels),
      operands_(operands_of(program)),
      axes_(std::move(axes)) {
  const std::vector<size_t> last_uses = last_uses_in(program);
  for (const Instruction& instruction : program.instructions) {
    const bool must_copy = instruction.kind == Kind::load &&
                           is_overwritten_before(program, operands_[instruction.arguments[0]],
                                                 last_uses[steps_.size()]);
    steps_.push_back({instruction, variety_of(instruction), must_copy});
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    steps_[program.results[i]].outputs.push_back(program.inputs.size() + i);
  }
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].variety == Variety::everywhere || !steps_[i].outputs.empty())
      busy_steps_.push_back(i);
  }
  for (size_t i = 0; i < operands_.size(); ++i) {
    const auto same = [&](size_t known) { return is_same_array(operands_[known], operands_[i]); };
    if (std::ranges::none_of(distinct_operands_, same)) distinct_operands_.push_back(i);
  }
  assign_places(last_uses);
  prefetches_ = position_count(axes_) * std::ssize(distinct_operands_) > cached_size;
  if (cpu_info.loops == nullptr) return;
  std::vector<Index> steps = axes_.back().strides;
  steps.resize(operands_.size());
  steps.push_back(1);
  if (const auto trace = trace_of(program, steps)) loop_ = cpu_info.loops->loop_for(*trace);
}

Interpreter::Variety Interpreter::variety_of(const Instruction& instruction) const {
  if (instruction.kind == Kind::product) return Variety::everywhere;
  if (instruction.kind == Kind::load) {
    const auto varies_along = [&](Index axis) {
      return axes_.end()[axis].size > 1 && axes_.end()[axis].strides[instruction.arguments[0]] != 0;
    };
    if (varies_along(-3) || varies_along(-2)) return Variety::everywhere;
    if (!varies_along(-1)) return Variety::nowhere;
    return axes_.end()[-3].size * axes_.end()[-2].size > 1 ? Variety::along_rows
                                                           : Variety::everywhere;
  }
  Variety variety = Variety::nowhere;
  for (const int argument : arguments_of(instruction)) {
    variety = std::max(variety, steps_[argument].variety);
  }
  return variety;
}

/// Registers that vary everywhere share a few tiles. The others keep a tile or a bundle each.
void Interpreter::assign_places(const std::vector<size_t>& last_uses) {
  std::vector<size_t> busy_until;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].variety == Variety::nowhere) continue;
    const bool shares = steps_[i].variety == Variety::everywhere;
    size_t tile = shares ? 0 : busy_until.size();
    while (tile < busy_until.size() && busy_until[tile] > i) ++tile;
    busy_until.resize(std::max(busy_until.size(), tile + 1));
    busy_until[tile] = shares ? last_uses[i] : steps_.size();
    steps_[i].place = static_cast<Index>(tile);
  }
  if (busy_until.size() > 6) volume_ = tile_size / 2;
  registers_size_ = std::ssize(busy_until) * volume_;
  for (Step& step : steps_) {
    if (step.variety == Variety::nowhere) {
      step.place = std::exchange(registers_size_, registers_size_ + bundle_size);
    } else {
      step.place *= volume_;
    }
  }
}

Index Interpreter::scratch_size() const {
  return registers_size_ + Scratch::size_of<Target>(std::ssize(operands_) + 1) +
         Scratch::size_of<Argument>(std::ssize(steps_));
}

void Interpreter::run(const Context& context, const Box& box, Source product,
                      Scratch scratch) const {
  if (std::min({box.size[0], box.size[1], box.size[2]}) <= 0) return;
  auto* const places = scratch.take<Target>(std::ssize(operands_) + 1);
  for (size_t i = 0; i < operands_.size(); ++i) {
    places[i] = place_of(box, axes_, i, context.at(operands_[i]));
  }
  places[operands_.size()] = {const_cast<float*>(product.data), product.strides};
  if (loop_ != nullptr && (!has_product() || product.strides[2] == 1) &&
      try_loop({places, operands_.size() + (has_product() ? 1 : 0)}, box.size)) {
    return;
  }
  Tile tile{.places = places,
            .product = product,
            .registers = scratch.take(registers_size_),
            .values = scratch.take<Argument>(std::ssize(steps_))};
  Triple most{1, 1, std::min(box.size[2], volume_)};
  most[1] = std::min(box.size[1], volume_ / most[2]);
  // Whole bundles spare every instruction its uneven end.
  const Index even_rows = bundle_size / std::gcd(most[2], bundle_size);
  if (most[1] < box.size[1] && most[1] >= 2 * even_rows) most[1] -= most[1] % even_rows;
  most[0] = most[1] < box.size[1] ? 1 : std::min(box.size[0], volume_ / (most[1] * most[2]));
  for (Index column = 0; column < box.size[2]; column += most[2]) {
    tile.start = {0, 0, column};
    tile.size = {most[0], most[1], std::min(most[2], box.size[2] - column)};
    tile.by_rows = most[0] == 1 && tile.size[2] % bundle_size == 0;
    prepare_columns(tile);
    for (tile.start[0] = 0; tile.start[0] < box.size[0]; tile.start[0] += most[0]) {
      tile.size[0] = std::min(most[0], box.size[0] - tile.start[0]);
      for (tile.start[1] = 0; tile.start[1] < box.size[1]; tile.start[1] += most[1]) {
        tile.size[1] = std::min(most[1], box.size[1] - tile.start[1]);
        run_tile(tile);
      }
    }
  }
}

/// Short rows with a ragged end would leave many lanes idle, and the interpreter joins them.
bool Interpreter::try_loop(std::span<Target> places, Triple size) const {
  for (const size_t axis : {1, 0}) {
    const auto continues = [&](const Target& place) {
      return place.strides[axis] == size[2] * place.strides[2];
    };
    if (size[axis] > 1 && !std::ranges::all_of(places, continues)) break;
    size[2] *= std::exchange(size[axis], 1);
  }
  const bool is_ragged = 4 * size[2] < 3 * round_up(size[2], microkernels_.lanes);
  if (is_ragged && size[0] * size[1] > 1) return false;
  for (Target& place : places) place.strides[0] -= size[1] * place.strides[1];
  loop_(places.data(), size[0], size[1], size[2]);
  return true;
}

void Interpreter::foresee(const Context& context, const Box& box, Index boxes,
                          Lookahead& lookahead) const {
  if (!prefetches_) return;
  for (const size_t i : distinct_operands_) {
    lookahead.add(place_of<const float>(box, axes_, i, context.at(operands_[i])),
                  {boxes * box.size[0], box.size[1], box.size[2]});
  }
}

/// Fills the registers that are the same for all tiles of these columns.
void Interpreter::prepare_columns(const Tile& tile) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (step.variety == Variety::everywhere) continue;
    const bool uniform = step.variety == Variety::nowhere;
    float* const result = tile.registers + step.place;
    const Index rows = tile.by_rows ? 1 : tile.size[0] * tile.size[1];
    tile.values[i] = {result, uniform ? 0 : 1, uniform || tile.by_rows ? 0 : tile.size[2]};
    if (step.instruction.kind == Kind::apply) {
      apply(step, tile, {result, uniform ? bundle_size : rows * tile.size[2]});
    } else if (step.instruction.kind == Kind::constant) {
      microkernels_.fill_bundle(static_cast<float>(step.instruction.number), result);
    } else if (uniform) {
      microkernels_.fill_bundle(*tile.input(step.instruction).data, result);
    } else {
      repeat_row(microkernels_, tile.input(step.instruction), rows, tile.size[2], result);
    }
  }
}

void Interpreter::run_tile(const Tile& tile) const {
  // Each loop reads one or two arrays in a burst, which the processor does not see coming. An
  // epilogue's operands were fetched during the product.
  Lookahead lookahead;
  Index lines = 0;
  if (prefetches_ && !has_product()) {
    for (const size_t i : distinct_operands_) {
      const Target place = tile.part_of(tile.places[i]);
      if (!tile.is_dense(place.strides)) continue;
      lookahead.add({place.data + tile.count(), {0, 0, 1}}, {1, 1, tile.count()});
      lines += tile.count() / line_size;
    }
    lines = ceil_div(lines, std::ssize(busy_steps_));
  }
  for (const size_t i : busy_steps_) {
    lookahead.fetch(lines);
    const Step& step = steps_[i];
    if (step.variety == Variety::everywhere) tile.values[i] = run_varying(step, tile);
    const auto [value, along_row, stride] = tile.values[i];
    for (const size_t output : step.outputs) {
      const Target to = tile.part_of(tile.places[output]);
      if (to.data == value) continue;
      microkernels_.copy({value, {tile.size[1] * stride, stride, along_row}}, to, tile.size);
    }
  }
}

Argument Interpreter::run_varying(const Step& step, const Tile& tile) const {
  Target result{tile.registers + step.place, dense_strides(tile.size)};
  if (step.instruction.kind != Kind::apply) {
    const Source from = tile.input(step.instruction);
    if (!step.must_copy && tile.is_usable(from.strides)) {
      return {.data = from.data, .stride = tile.row_stride(from.strides)};
    }
    microkernels_.copy(from, result, tile.size);
    return {.data = result.data, .stride = tile.size[2]};
  }
  if (!step.outputs.empty()) {
    const Target to = tile.part_of(tile.places[step.outputs[0]]);
    if (tile.is_usable(to.strides)) result = to;
  }
  const Index stride = tile.row_stride(result.strides);
  apply(step, tile,
        tile.by_rows ? Rows{result.data, tile.size[2], tile.size[1], stride}
                     : Rows{result.data, tile.count()});
  return {.data = result.data, .stride = stride};
}

void Interpreter::apply(const Step& step, const Tile& tile, const Rows& result) const {
  std::array<Argument, 3> arguments;
  Argument* next = arguments.data();
  for (const int argument : arguments_of(step.instruction)) *next++ = tile.values[argument];
  microkernels_.map[static_cast<size_t>(step.instruction.function)](arguments.data(), result);
}

}  // namespace jacana::cpu
