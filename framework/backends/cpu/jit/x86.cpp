// Writes a trace as a loop for AVX2 or AVX-512, in the System V calling convention.
//
// A row is done four vectors at a time, so that their chains of dependent instructions hide each
// other's latency, then by two and by one, and its end under a mask. Shorter rows are done in
// pairs.

#include "backends/cpu/jit/loop.hpp"

#ifndef __x86_64__

std::shared_ptr<const jacana::cpu::Loop> jacana::cpu::generate_loop(const Trace& /*trace*/,
                                                                    Index /*lanes*/) {
  return nullptr;
}

#else

#include <xbyak/xbyak.h>

#include <set>

namespace jacana::cpu {
namespace {

using OpKind = VectorOp::Kind;

constexpr int most_vectors = 4;

/// For each value of a trace, the register of each of the vectors that are done at once.
using Registers = std::vector<std::vector<int>>;

bool is_constant(const VectorOp& op) { return op.kind == OpKind::constant; }

/// Empty if `count` registers are too few. No result shares one with an argument that it still
/// needs.
Registers allocate_registers(const Trace& trace, int vectors, int count) {
  std::vector<size_t> last_uses(trace.size());
  for (size_t i = 0; i < trace.size(); ++i) {
    last_uses[i] = i;
    for (const int argument : trace[i].arguments) last_uses[argument] = i;
  }
  std::set<int> unused;
  while (count > 0) unused.insert(--count);
  Registers registers(trace.size());
  for (size_t i = 0; i < trace.size(); ++i) {
    for (int v = 0; v < vectors; ++v) {
      if (unused.empty()) return {};
      const bool repeats = v > 0 && is_constant(trace[i]);
      registers[i].push_back(repeats ? registers[i][0] : unused.extract(unused.begin()).value());
      const auto release = [&](size_t value) {
        if (last_uses[value] == i && (v + 1 == vectors || !is_constant(trace[value]))) {
          unused.insert(registers[value][v]);
        }
      };
      for (const int argument : trace[i].arguments) release(argument);
      release(i);
    }
  }
  return registers;
}

class LoopGenerator : public Xbyak::CodeGenerator {
 public:
  LoopGenerator(const Trace& trace, int lanes)
      : CodeGenerator(Xbyak::DEFAULT_MAX_CODE_SIZE, Xbyak::AutoGrow), lanes_(lanes) {
    if (allocate_registers(trace, 1, register_count()).empty()) return;
    write_constants(trace);
    align(64);
    const size_t entry = getSize();
    write_loops(trace);
    readyRE();
    loop = reinterpret_cast<Loop>(const_cast<std::uint8_t*>(getCode()) + entry);
  }

  Loop loop = nullptr;

 private:
  [[nodiscard]] bool has_masks() const { return lanes_ == 16; }
  /// AVX2 gives up its last register for the mask of a row's end.
  [[nodiscard]] int register_count() const { return has_masks() ? 32 : 15; }
  [[nodiscard]] Xbyak::Ymm vector(int number) const {
    return has_masks() ? Xbyak::Zmm(number) : Xbyak::Ymm(number);
  }

  void write_constants(const Trace& trace) {
    // Read from the middle, less n lanes, this is a mask of the first n.
    for (int i = 0; i < 2 * lanes_; ++i) dd(i < lanes_ ? ~0U : 0);
    L(constants_);
    for (const VectorOp& op : trace) {
      if (is_constant(op)) dd(op.immediate);
    }
  }

  void write_loops(const Trace& trace) {
    Xbyak::Label plane;
    write_mask();
    L(plane);
    mov(rows_left_, rows_);
    if (!allocate_registers(trace, 2, register_count()).empty()) {
      Xbyak::Label long_rows;
      cmp(width_, most_vectors * lanes_);
      jge(long_rows, T_NEAR);
      write_rows(trace, 2);
      L(long_rows);
    }
    write_rows(trace, 1);
    advance(trace, 0, 1);
    dec(planes_);
    jnz(plane, T_NEAR);
    vzeroupper();
    ret();
  }

  /// Takes so many rows at once, while there are that many.
  void write_rows(const Trace& trace, int rows) {
    Xbyak::Label body, test;
    jmp(test, T_NEAR);
    L(body);
    write_columns(trace, rows);
    advance(trace, 1, rows);
    sub(rows_left_, rows);
    L(test);
    cmp(rows_left_, rows);
    jge(body, T_NEAR);
  }

  void write_mask() {
    mov(column_, width_);
    and_(column_, lanes_ - 1);
    neg(column_);
    lea(rax, ptr[rip + constants_]);
    vmovups(vector(15), ptr[rax + column_ * 4 - lanes_ * 4]);
    if (has_masks()) vpmovd2m(k1, zmm15);
  }

  void write_columns(const Trace& trace, int rows) {
    xor_(column_, column_);
    for (int vectors = most_vectors; vectors >= rows; vectors /= 2) {
      const Registers registers = allocate_registers(trace, vectors, register_count());
      if (registers.empty()) continue;
      Xbyak::Label body, test;
      jmp(test, T_NEAR);
      L(body);
      write_body(trace, registers, rows, false);
      add(column_, vectors / rows * lanes_);
      L(test);
      lea(rax, ptr[column_ + vectors / rows * lanes_]);
      cmp(rax, width_);
      jle(body, T_NEAR);
    }
    Xbyak::Label done;
    cmp(column_, width_);
    je(done, T_NEAR);
    write_body(trace, allocate_registers(trace, rows, register_count()), rows, true);
    L(done);
  }

  static bool has_operand(const VectorOp& op) {
    return op.kind == OpKind::load || op.kind == OpKind::broadcast || op.kind == OpKind::store;
  }
  [[nodiscard]] Xbyak::Address data_of(const VectorOp& op) const {
    return ptr[places_ + op.immediate * sizeof(Target) + offsetof(Target, data)];
  }
  [[nodiscard]] Xbyak::Address stride_of(const VectorOp& op, size_t axis) const {
    return ptr[places_ + op.immediate * sizeof(Target) + offsetof(Target, strides) +
               axis * sizeof(Index)];
  }

  void advance(const Trace& trace, size_t axis, int steps) {
    std::set<std::uint32_t> done;
    for (const VectorOp& op : trace) {
      if (!has_operand(op) || !done.insert(op.immediate).second) continue;
      imul(rax, stride_of(op, axis), 4 * steps);
      add(data_of(op), rax);
    }
  }

  void write_body(const Trace& trace, const Registers& registers, int rows, bool masked) {
    int constant = 0;
    for (size_t i = 0; i < trace.size(); ++i) {
      const VectorOp& op = trace[i];
      if (is_constant(op)) {
        vbroadcastss(vector(registers[i][0]), ptr[rip + constants_ + 4 * constant++]);
        continue;
      }
      if (has_operand(op)) mov(rax, data_of(op));
      if (has_operand(op) && rows == 2) {
        mov(second_row_, stride_of(op, 1));
        lea(second_row_, ptr[rax + second_row_ * 4]);
      }
      for (size_t v = 0; v < registers[i].size(); ++v) {
        std::vector<Xbyak::Ymm> x;
        x.reserve(op.arguments.size());
        for (const int argument : op.arguments) x.push_back(vector(registers[argument][v]));
        const Xbyak::Reg64& row = v % rows == 0 ? rax : second_row_;
        const Xbyak::Address address = ptr[row + column_ * 4 + v / rows * lanes_ * 4];
        if (op.kind == OpKind::broadcast) {
          vbroadcastss(vector(registers[i][v]), ptr[row]);
        } else if (op.kind == OpKind::load) {
          write_load(vector(registers[i][v]), address, masked);
        } else if (op.kind == OpKind::store) {
          write_store(address, x[0], masked);
        } else {
          write_arithmetic(op, vector(registers[i][v]), x);
        }
      }
    }
  }

  void write_load(const Xbyak::Ymm& to, const Xbyak::Address& from, bool masked) {
    if (!masked) return vmovups(to, from);
    has_masks() ? vmovups(to | k1 | T_z, from) : vmaskmovps(to, ymm15, from);
  }
  void write_store(const Xbyak::Address& to, const Xbyak::Ymm& from, bool masked) {
    if (!masked) return vmovups(to, from);
    has_masks() ? vmovups(to | k1, from) : vmaskmovps(to, ymm15, from);
  }

  void write_arithmetic(const VectorOp& op, const Xbyak::Ymm& y, const std::vector<Xbyak::Ymm>& x) {
    constexpr int equal = 0x00, greater = 0x1e;
    switch (op.kind) {
      case OpKind::add: return vaddps(y, x[0], x[1]);
      case OpKind::subtract: return vsubps(y, x[0], x[1]);
      case OpKind::multiply: return vmulps(y, x[0], x[1]);
      case OpKind::divide: return vdivps(y, x[0], x[1]);
      case OpKind::fma: vmovaps(y, x[2]); return vfmadd231ps(y, x[0], x[1]);
      case OpKind::sqrt: return vsqrtps(y, x[0]);
      case OpKind::min: return vminps(y, x[0], x[1]);
      case OpKind::max: return vmaxps(y, x[0], x[1]);
      case OpKind::bit_and: return vandps(y, x[0], x[1]);
      case OpKind::bit_or: return vorps(y, x[0], x[1]);
      case OpKind::shift_left: return vpslld(y, x[0], op.immediate);
      case OpKind::where_greater: return write_choice(greater, y, x);
      case OpKind::where_equal: return write_choice(equal, y, x);
      case OpKind::constant:
      case OpKind::load:
      case OpKind::broadcast:
      case OpKind::store: break;
    }
  }

  void write_choice(int predicate, const Xbyak::Ymm& y, const std::vector<Xbyak::Ymm>& x) {
    if (has_masks()) {
      vcmpps(k2, x[0], x[1], predicate);
      vblendmps(y | k2, x[3], x[2]);
    } else {
      vcmpps(y, x[0], x[1], predicate);
      vblendvps(y, x[3], x[2], y);
    }
  }

  int lanes_;
  Xbyak::Label constants_;
  // The first four are the arguments.
  const Xbyak::Reg64 places_ = rdi, planes_ = rsi, rows_ = rdx, width_ = rcx;
  const Xbyak::Reg64 rows_left_ = r8, column_ = r9, second_row_ = r10;
};

}  // namespace

std::shared_ptr<const Loop> generate_loop(const Trace& trace, Index lanes) {
  if (lanes < 8) return nullptr;
  try {
    const auto generator = std::make_shared<LoopGenerator>(trace, static_cast<int>(lanes));
    if (generator->loop != nullptr) return {generator, &generator->loop};
  } catch (const Xbyak::Error& error) {
    if (error != Xbyak::ERR_CANT_PROTECT) throw;
  }
  return nullptr;
}

}  // namespace jacana::cpu

#endif
