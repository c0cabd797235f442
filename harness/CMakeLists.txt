# The ways from the installed program and the installed library to their data, so that a prefix can be moved.
file(RELATIVE_PATH from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe")
file(RELATIVE_PATH from_library "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe")

add_library(cacheprobe_headers INTERFACE)
target_include_directories(cacheprobe_headers INTERFACE . "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(cacheprobe_headers INTERFACE CACHEPROBE_VERSION="${PROJECT_VERSION}"
  CACHEPROBE_DATA_FROM_PROGRAM="${from_program}" CACHEPROBE_DATA_FROM_LIBRARY="${from_library}")
target_link_libraries(cacheprobe_headers INTERFACE cacheprobe_dependencies)

set(parts "")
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
  cacheprobe_join(cacheprobe_board core cuda code model measuring experiment results run app)
  set(parts cacheprobe_board)
endif()
if(CACHEPROBE_FUZZ)
  # What reads a user's input, and what that calls.
  cacheprobe_join(cacheprobe_parsers core cuda code model measuring experiment results)
  target_sources(cacheprobe_parsers PRIVATE run/bundle/manifest.cpp run/bundle/folder.cpp)
endif()


# Every part. The linker keeps the first copy of a template that it meets, so optimised objects must come first: with
# the command line's unoptimised copies of std::string's functions, a sweep takes twice as long to plan.
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(cacheprobe_all INTERFACE)
target_sources(cacheprobe_all INTERFACE ${objects})
target_link_libraries(cacheprobe_all INTERFACE cacheprobe_headers)

# CLI11 is slow to optimise and runs once.
add_library(cacheprobe_main OBJECT app/cli/main.cpp)
target_link_libraries(cacheprobe_main PRIVATE cacheprobe_headers)
target_compile_options(cacheprobe_main PRIVATE $<$<CONFIG:Release>:-O0>)
add_executable(cacheprobe ${objects} $<TARGET_OBJECTS:cacheprobe_main>)
target_link_libraries(cacheprobe PRIVATE cacheprobe_headers)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Shared, so that it offers the names of include/ alone and our libraries cannot clash with a user's copies of them.
add_library(cacheprobe_library SHARED)
target_link_libraries(cacheprobe_library PRIVATE cacheprobe_all)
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
