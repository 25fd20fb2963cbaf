#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.hpp"

namespace jacana {

/// The instruction sets that this processor can run, widest first: "avx512", "avx2", "baseline".
std::vector<std::string> instruction_sets();

struct CpuOptions {
  /// By default the one that the environment variable JACANA_INSTRUCTION_SET names, or the widest.
  std::string instruction_set;
  /// Whether convolutions may use Winograd's algorithms.
  bool winograd = true;
  /// Whether products may round their factors to bfloat16, where the processor gains by it.
  bool bfloat16 = false;
  /// Whether pointwise programs may become machine code. That changes no result.
  bool generated_loops = true;
};

/// The float32 back end for this processor, on `threads` threads, or on all usable cores for 0.
/// No result depends on the number of threads.
std::shared_ptr<const Backend> cpu_backend(int threads, const CpuOptions& options = {});

}  // namespace jacana
