#!/bin/bash
# Cross-compiles the CPU back end's kernel tests for 64-bit Arm, and runs them under qemu. All the
# libraries that they need are headers, so no Arm packages are needed.
set -euo pipefail

compiler=aarch64-linux-gnu-g++
if ! command -v $compiler >/dev/null || ! command -v qemu-aarch64 >/dev/null; then
  echo "The NEON check needs: sudo apt install g++-aarch64-linux-gnu qemu-user" >&2
  exit 1
fi

out=build/neon
rm -rf $out
mkdir -p $out
flags=(-std=c++20 -O2 -ffp-contract=off -Wall -Wextra -Werror -Wno-missing-field-initializers
  -Wno-sign-compare -Wno-restrict -Wno-psabi -DFMT_HEADER_ONLY -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS
  -I. -Iframework -Iframework/include -isystem /usr/include/eigen3)

# Each line of sources is compiled as one unit, which takes a fraction of the time.
unit() {
  printf '#include "%s"\n' "${@:2}" >"$out/$1.cpp"
}
cpu=framework/backends/cpu
unit base framework/base/{dims,float_span,shape,system,tensor,text}.cpp framework/backends/*.cpp tests/support/{main,testing}.cpp
unit reference framework/backends/reference/*.cpp
unit cpu $cpu/*.cpp $cpu/{convolution,jit}/*.cpp
unit microkernels $cpu/vector/microkernels.cpp
unit tests tests/backends/cpu/{trial,convolution_test,kernels_test,loops_test,threads_test}.cpp
printf '%s\n' $out/*.cpp | xargs -P "$(nproc)" -I UNIT $compiler "${flags[@]}" -c UNIT -o UNIT.o
$compiler $out/*.o -pthread -o $out/test_cpu

# The variable makes the tests fail unless NEON is among the instruction sets.
JACANA_INSTRUCTION_SET=neon qemu-aarch64 -L /usr/aarch64-linux-gnu $out/test_cpu
