file(GLOB device_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/ptx/*.h" "${PROJECT_SOURCE_DIR}/ptx/*.cuh")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/device_sources.cpp")
set(embed_script "${PROJECT_SOURCE_DIR}/cmake/embed_sources.cmake")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" "-DSOURCES=${device_sources}" -P "${embed_script}"
  DEPENDS ${device_sources} "${embed_script}"
  COMMENT "Embedding ptx/"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/cli/main.cpp")
add_library(cacheprobe_harness STATIC ${sources} "${embedded}")
target_include_directories(cacheprobe_harness PUBLIC . "${PROJECT_SOURCE_DIR}")
target_compile_definitions(cacheprobe_harness PUBLIC CACHEPROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(cacheprobe_harness PUBLIC cacheprobe_dependencies)

list(JOIN CACHEPROBE_BUILD_PREFIXES ":" prefixes)
set_source_files_properties(cuda/toolkit.cpp PROPERTIES COMPILE_DEFINITIONS CACHEPROBE_BUILD_PREFIXES="${prefixes}")

# Parsing these takes most of the time of a typical file.
target_precompile_headers(cacheprobe_harness PRIVATE <algorithm> <filesystem> <functional> <future> <map> <set> <variant> <fmt/format.h>)

add_executable(cacheprobe cli/main.cpp)
target_link_libraries(cacheprobe PRIVATE cacheprobe_harness)
# CLI11 is slow to optimise and runs once.
target_compile_options(cacheprobe PRIVATE $<$<CONFIG:Release>:-O1>)
