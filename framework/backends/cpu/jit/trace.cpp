#include "backends/cpu/jit/trace.hpp"

#include <bit>

namespace jacana::cpu {
namespace {
namespace traced {

using Kind = VectorOp::Kind;

struct Recording {
  Trace trace;
  bool is_whole = true;
};

/// The math type of backends/functions.inc. It records what is done with it.
struct Floats {
  /// Null for the numbers that stand in the templates. Each operation has some other argument.
  Recording* recording = nullptr;
  /// Negative for a constant, which is loaded for each use so that it holds no register.
  int value = -1;
  std::uint32_t bits = 0;

  Floats(double number) : bits(std::bit_cast<std::uint32_t>(static_cast<float>(number))) {}
  Floats(Recording* recording, int value, std::uint32_t bits = 0)
      : recording(recording), value(value), bits(bits) {}
};

Floats append(Recording* recording, VectorOp op) {
  recording->trace.push_back(std::move(op));
  return {recording, static_cast<int>(recording->trace.size()) - 1};
}

Floats record(Kind kind, std::initializer_list<Floats> arguments, std::uint32_t immediate = 0) {
  Recording* recording = nullptr;
  for (const Floats& x : arguments) recording = x.recording != nullptr ? x.recording : recording;
  VectorOp op{.kind = kind, .immediate = immediate};
  for (const Floats& x : arguments) {
    op.arguments.push_back(x.value >= 0 ? x.value : append(recording, {.immediate = x.bits}).value);
  }
  return append(recording, std::move(op));
}

Floats operator+(Floats a, Floats b) { return record(Kind::add, {a, b}); }
Floats operator-(Floats a, Floats b) { return record(Kind::subtract, {a, b}); }
Floats operator*(Floats a, Floats b) { return record(Kind::multiply, {a, b}); }
Floats operator/(Floats a, Floats b) { return record(Kind::divide, {a, b}); }

#define JACANA_MATH
#define JACANA_UNROLLED

namespace math {

constexpr std::uint32_t sign_bit = 0x80000000;

Floats masked(Floats x, std::uint32_t bits) {
  return record(Kind::bit_and, {x, {nullptr, -1, bits}});
}

Floats fma(Floats a, Floats b, Floats c) { return record(Kind::fma, {a, b, c}); }
Floats sqrt(Floats a) { return record(Kind::sqrt, {a}); }
Floats abs(Floats a) { return masked(a, ~sign_bit); }
Floats copy_sign(Floats size, Floats sign) {
  return record(Kind::bit_or, {abs(size), masked(sign, sign_bit)});
}
Floats where_greater(Floats a, Floats b, Floats then, Floats otherwise) {
  return record(Kind::where_greater, {a, b, then, otherwise});
}
Floats where_equal(Floats a, Floats b, Floats then, Floats otherwise) {
  return record(Kind::where_equal, {a, b, then, otherwise});
}
Floats clamp(Floats x, Floats least, Floats most) {
  return record(Kind::min, {most, record(Kind::max, {least, x})});
}
Floats low_bits_as_exponent(Floats x) { return record(Kind::shift_left, {x}, 23); }

#include "backends/cpu/vector/exponentials.inc"

Floats untraced(Floats x) {
  x.recording->is_whole = false;
  return x;
}

Floats log(Floats x) { return untraced(x); }
Floats pow(Floats base, Floats /*exponent*/) { return untraced(base); }
Floats sin(Floats x) { return untraced(x); }
Floats cos(Floats x) { return untraced(x); }
Floats atan(Floats x) { return untraced(x); }
Floats floor(Floats x) { return untraced(x); }

}  // namespace math

#include "backends/functions.inc"
#undef JACANA_MATH
#undef JACANA_UNROLLED

template <class... Arguments>
Floats call(Floats (*function)(Arguments...), const Instruction& instruction,
            const std::vector<Floats>& registers) {
  return [&]<size_t... which>(std::index_sequence<which...>) {
    return function(registers[instruction.arguments[which]]...);
  }(std::index_sequence_for<Arguments...>());
}

Floats applied(const Instruction& instruction, const std::vector<Floats>& registers) {
  switch (instruction.function) {
#define JACANA_ROW(name, arguments) \
  case Function::name: return call(traced::name<Floats>, instruction, registers);
    JACANA_FUNCTIONS(JACANA_ROW)
#undef JACANA_ROW
  }
  return math::untraced(registers[0]);
}

class Tracer {
 public:
  Tracer(const PointwiseProgram& program, const std::vector<Index>& steps) : steps_(steps) {
    for (const Instruction& instruction : program.instructions) {
      registers_.push_back(value_of(instruction));
    }
    // Stores come last, since an output may be an input too.
    for (size_t i = 0; i < program.outputs.size(); ++i) {
      const size_t operand = program.inputs.size() + i;
      if (steps[operand] != 1) recording_.is_whole = false;
      record(Kind::store, {registers_[program.results[i]]}, operand);
    }
  }

  std::optional<Trace> trace() && {
    if (!recording_.is_whole) return {};
    return std::move(recording_.trace);
  }

 private:
  Floats value_of(const Instruction& instruction) {
    switch (instruction.kind) {
      case Instruction::Kind::constant: return {&recording_, -1, Floats(instruction.number).bits};
      case Instruction::Kind::product: return loaded(steps_.size() - 1);
      case Instruction::Kind::load: return loaded(instruction.arguments[0]);
      case Instruction::Kind::apply: break;
    }
    return applied(instruction, registers_);
  }

  Floats loaded(std::uint32_t operand) {
    if (steps_[operand] != 0 && steps_[operand] != 1) recording_.is_whole = false;
    return append(&recording_, {steps_[operand] == 0 ? Kind::broadcast : Kind::load, {}, operand});
  }

  const std::vector<Index>& steps_;
  Recording recording_;
  std::vector<Floats> registers_;
};

}  // namespace traced
}  // namespace

std::optional<Trace> trace_of(const PointwiseProgram& program, const std::vector<Index>& steps) {
  return traced::Tracer(program, steps).trace();
}

}  // namespace jacana::cpu
