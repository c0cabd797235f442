cmake_minimum_required(VERSION 3.22)
# -O3 takes longer to build and gains nothing here.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a Release build")
project(cacheprobe VERSION 0.1.0 DESCRIPTION "Verified L1 and L2 hit rates for CUDA cache policies" LANGUAGES CXX)

option(CACHEPROBE_TESTS "Build the tests; needs GoogleTest" OFF)
option(CACHEPROBE_BENCHMARKS "Build the benchmark programs" OFF)
option(CACHEPROBE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(cmake/dependencies.cmake)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${CACHEPROBE_WERROR}>:-Werror>)
# GCC 12 sees overlapping copies in std::string's operator+ that are not there (GCC bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  add_compile_options(-Wno-restrict -Wno-stringop-overflow)
endif()

add_subdirectory(harness)
if(CACHEPROBE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(CACHEPROBE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
