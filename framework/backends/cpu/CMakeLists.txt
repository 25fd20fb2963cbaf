jacana_library(cpu USES backends PRIVATE PkgConfig::Highway xbyak Threads::Threads)
file(GLOB inner_sources CONFIGURE_DEPENDS convolution/*.cpp jit/*.cpp)
target_sources(jacana_cpu PRIVATE ${inner_sources} vector/microkernels.cpp)
# This source includes itself once for each instruction set, so it must stay a unit of its own.
set_source_files_properties(vector/microkernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
jacana_test(cpu USES reference cases)
