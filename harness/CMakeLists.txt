# The ways from the installed program and the installed library to their data, so that a prefix can be moved.
file(RELATIVE_PATH from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe")
file(RELATIVE_PATH from_library "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe")

add_library(cacheprobe_headers INTERFACE)
target_include_directories(cacheprobe_headers INTERFACE . "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(cacheprobe_headers INTERFACE CACHEPROBE_VERSION="${PROJECT_VERSION}"
  CACHEPROBE_DATA_FROM_PROGRAM="${from_program}" CACHEPROBE_DATA_FROM_LIBRARY="${from_library}")
target_link_libraries(cacheprobe_headers INTERFACE cacheprobe_dependencies)

# The parts, and which of the others each may use. docs/architecture.md says what they hold.
cacheprobe_part(core)
cacheprobe_part(cuda USES core)
cacheprobe_part(code USES core cuda)
cacheprobe_part(model USES core)
cacheprobe_part(measuring USES core cuda)
cacheprobe_part(experiment USES core cuda code model measuring)
cacheprobe_part(results USES core)
cacheprobe_part(run USES core cuda code model measuring experiment results)
cacheprobe_part(app USES core cuda code model measuring experiment results run)

set_source_files_properties(core/toml/library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cacheprobe_embed(cacheprobe_core device_sources ptx/*.h ptx/*.cuh)
cacheprobe_embed(cacheprobe_core target_files configs/targets/*.toml)
cacheprobe_embed(cacheprobe_results page_files harness/results/report/page/*)

if(CMAKE_CROSSCOMPILING)
  # A board's other parts spend their time waiting for the GPU or a file, and build twice as fast unoptimised.
  cacheprobe_join(cacheprobe_optimized core code model experiment)
  cacheprobe_join(cacheprobe_all cuda measuring results run app)
  target_compile_options(cacheprobe_all PRIVATE -O0)
  target_link_libraries(cacheprobe_all PUBLIC cacheprobe_optimized)
  target_link_libraries(cacheprobe_optimized PUBLIC cacheprobe_all)
else()
  add_library(cacheprobe_all ALIAS cacheprobe_app)
endif()
if(CACHEPROBE_FUZZ)
  # What reads a user's input, and what that calls.
  cacheprobe_join(cacheprobe_parsers core cuda code model measuring experiment results)
  target_sources(cacheprobe_parsers PRIVATE run/bundle/manifest.cpp run/bundle/folder.cpp)
endif()

add_executable(cacheprobe app/cli/main.cpp)
target_link_libraries(cacheprobe PRIVATE cacheprobe_all)
# CLI11 is slow to optimise and runs once.
target_compile_options(cacheprobe PRIVATE $<$<CONFIG:Release>:-O0>)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Shared, so that it offers the names of include/ alone and our libraries cannot clash with a user's copies of them.
add_library(cacheprobe_library SHARED $<TARGET_OBJECTS:cacheprobe_app>)
target_link_libraries(cacheprobe_library PRIVATE cacheprobe_run)
target_include_directories(cacheprobe_library SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(cacheprobe_library INTERFACE cxx_std_17)
set_target_properties(cacheprobe_library PROPERTIES
  OUTPUT_NAME cacheprobe EXPORT_NAME cacheprobe VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_library(cacheprobe::cacheprobe ALIAS cacheprobe_library)

# Headers alone, so that it works with whichever GoogleTest the user has.
add_library(cacheprobe_gtest INTERFACE)
target_link_libraries(cacheprobe_gtest INTERFACE cacheprobe_library GTest::gmock)
set_target_properties(cacheprobe_gtest PROPERTIES EXPORT_NAME gtest)
add_library(cacheprobe::gtest ALIAS cacheprobe_gtest)
