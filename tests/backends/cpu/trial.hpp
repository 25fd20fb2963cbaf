#pragma once

#include <cstdint>

#include "backends/cpu/backend.hpp"

namespace jacana::cpu {

/// Seeded choices.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : key_(seed) {}

  /// Both ends included.
  Index between(Index least, Index most);
  bool one_in(Index count) { return between(1, count) == 1; }
  Index among(const std::vector<Index>& options) {
    return options[between(0, std::ssize(options) - 1)];
  }
  /// The axes of an array of this rank, shuffled.
  std::vector<Index> order(Index rank);

 private:
  std::uint64_t key_;
};

/// Arrays in an arena, on which a kernel runs once on the float64 reference and then on the CPU
/// back end. All that lies between the arrays is NaN, and must stay so.
class Trial {
 public:
  explicit Trial(std::uint64_t seed) : seed_(seed) {}

  /// Dense, with its axes in `order` from the outermost, or row-major. It starts as NaN.
  Operand empty(const Shape& shape, std::vector<Index> order = {});
  Operand random(const Shape& shape, const std::vector<Index>& order = {}, double low = -1,
                 double high = 1);
  /// Row-major.
  Operand holding(const Shape& shape, const std::vector<double>& numbers);

  /// Makes a product's kernel store abs(product + bias) and add the product to an array, in place
  /// of storing the product. The bias varies along `axis`.
  void add_epilogue(Kernel& kernel, Index axis);

  /// Makes a product's kernel only add the product to an array.
  void add_accumulation(Kernel& kernel);

  /// Runs the reference, which has no epilogues and reads plain weights.
  void expect(const std::vector<Kernel>& kernels);

  /// Runs on one thread without generated loops, and on three with them. Checks that both give the
  /// same bits, and that every array is as expected, to a relative `tolerance`. Kernels may use the
  /// arena from `size()` on, up to `extra` numbers.
  void check(const CpuOptions& options, std::vector<Kernel> kernels, double tolerance,
             Index extra = 0) const;

  /// `expect`, then `check` on every instruction set.
  void check_everywhere(const std::vector<Kernel>& kernels, double tolerance);

  [[nodiscard]] Index size() const { return std::ssize(start_); }

 private:
  [[nodiscard]] std::vector<double> run(const Backend& backend, std::vector<Kernel> kernels,
                                        Index extra) const;

  std::uint64_t seed_;
  std::vector<double> start_;
  std::vector<double> expected_;
  /// Where each array and each gap begins.
  std::vector<Index> borders_{0};
};

Instruction load_of(int input);
Instruction applying(Function function, std::array<int, 3> arguments);

}  // namespace jacana::cpu
