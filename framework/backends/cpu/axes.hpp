#pragma once

// Walking several operands of one shape together, and cutting the walk into tiles.

#include <algorithm>
#include <span>
#include <vector>

#include "backends/cpu/vector/microkernels.hpp"
#include "backends/kernel.hpp"

namespace jacana::cpu {

/// One axis, with each operand's stride along it.
struct Axis {
  Index size = 1;
  std::vector<Index> strides;
};

/// Outermost first.
using Axes = std::vector<Axis>;

Axes axes_of(const Shape& shape, const std::vector<Operand>& operands);

/// In the order in which they lie in one operand's memory.
Axes in_memory_order(Axes axes, size_t operand);

/// Without axes of length 1, and with neighbours made one where all operands allow it.
Axes merged(const Axes& axes);

/// Puts axes of length 1 in front, until there are `count`.
Axes padded_to(Axes axes, size_t count, size_t operands);

/// The merged axes in the order of the last operand's memory, and at least three.
Axes walk_over(const Shape& shape, const std::vector<Operand>& operands);

Index position_count(std::span<const Axis> axes);

/// Where the position that comes `number`th in row-major order lies in one operand.
Index offset_at(std::span<const Axis> axes, Index number, size_t operand);

/// A range of positions.
struct Range {
  Index begin = 0;
  Index size = 0;

  [[nodiscard]] Index end() const { return begin + size; }
};

/// Of the `count` positions start + i * step, the i of those from 0 up to `length`.
inline Range inside(Index start, Index step, Index count, Index length) {
  Index begin = 0;
  Index end = count;
  if (start < 0) begin = std::min(count, step == 1 ? -start : ceil_div(-start, step));
  if (start + (count - 1) * step >= length) {
    end = step == 1 ? length - start : ceil_div(length - start, step);
  }
  return {begin, std::max<Index>(0, end - begin)};
}

/// A length cut into tiles, of which the last may be shorter.
struct Cut {
  Index total = 0;
  Index tile = 1;

  [[nodiscard]] Index count() const { return ceil_div(total, tile); }
  Range operator[](Index number) const {
    return {number * tile, std::min(tile, total - number * tile)};
  }
};

/// The fewest tiles of at most about `most`, as even as multiples of `unit` can be.
Cut cut_evenly(Index total, Index most, Index unit = 1);

/// The first `count` multiples of `step`, from 0: a table for a Product.
std::vector<Index> multiples(Index step, Index count);

/// At least `size`, and an odd number of cache lines. Rows that far apart share no cache sets.
constexpr Index skewed(Index size) { return (ceil_div(size, line_size) | 1) * line_size; }

/// Takes the innermost digit, which is below `base`, off a task's number.
inline Index take_digit(Index& number, Index base) {
  if (base == 1) return 0;
  const Index digit = number % base;
  number /= base;
  return digit;
}

/// A block in the last three axes, at one position of the others.
struct Box {
  Index outer = 0;
  Triple start{};
  Triple size{};
};

/// Covers three or more axes with boxes of about `volume` positions, as long as possible along the
/// innermost axis, up to `max_inner`.
class Tiling {
 public:
  Tiling(const Axes& axes, Index volume, Index max_inner);

  [[nodiscard]] Index count() const { return count_; }
  Box operator[](Index number) const;

 private:
  std::array<Cut, 3> cuts_;
  Index count_;
};

/// Where a box lies in one operand, whose first element is at `data`.
template <class T>
[[gnu::always_inline]] inline Strided<T> place_of(const Box& box, const Axes& axes, size_t operand,
                                                  T* data) {
  const size_t outer = axes.size() - 3;
  Strided<T> place{.data = data};
  if (outer > 0) place.data += offset_at({axes.data(), outer}, box.outer, operand);
  for (size_t i = 0; i < 3; ++i) {
    const Index stride = axes[outer + i].strides[operand];
    place.data += box.start[i] * stride;
    place.strides[i] = stride;
  }
  return place;
}

}  // namespace jacana::cpu
