cmake_minimum_required(VERSION 3.22)
project(jacana VERSION 0.2.0 LANGUAGES NONE)

include(third_party/require.cmake)
if(SKBUILD AND NOT DEFINED CMAKE_CXX_COMPILER)
  # `make` has installed a compiler by now, but pip cannot.
  include(CheckLanguage)
  check_language(CXX)
  require(CMAKE_CXX_COMPILER "a C++20 compiler")
  # The check keeps only the first word of a CXX such as "ccache g++".
  unset(CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)
endif()
# C is enabled because FindHDF5 needs it.
enable_language(C CXX)

option(JACANA_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(JACANA_WERROR "Treat warnings as errors" OFF)
option(JACANA_UNITY "Compile each folder as one unit: a faster first build, but slower rebuilds" ON)
set(JACANA_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/targets.cmake)
include(third_party/dependencies.cmake)

if(JACANA_TESTS)
  enable_testing()
  add_subdirectory(tests/support)
  add_subdirectory(tests/cases)
  add_subdirectory(tests/cases/models)
endif()

foreach(folder
    framework/base framework/graph framework/autodiff framework/backends
    framework/backends/reference framework/backends/cpu framework/backends/cuda framework/compile
    framework/config framework/io framework/nn framework/weights framework/onnx
    framework/onnx/graph
    framework/distributed framework/runtime framework/train data models framework/api apps)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)
