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

target_include_directories(cacheprobe_core PUBLIC . "${PROJECT_SOURCE_DIR}")
target_compile_definitions(cacheprobe_core PUBLIC CACHEPROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(cacheprobe_core PUBLIC cacheprobe_dependencies)
set_source_files_properties(core/toml/library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cacheprobe_embed(cacheprobe_core device_sources ptx/*.h ptx/*.cuh)
cacheprobe_embed(cacheprobe_core target_files configs/targets/*.toml)
cacheprobe_embed(cacheprobe_results page_files harness/results/report/page/*)

target_include_directories(cacheprobe_app PUBLIC "${PROJECT_SOURCE_DIR}/include")

# The ways from the installed program and the installed library to their data, so that a prefix can be moved.
file(RELATIVE_PATH from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe")
file(RELATIVE_PATH from_library "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe")
target_compile_definitions(cacheprobe_app PRIVATE CACHEPROBE_INSTALLED_CONFIGS="${from_program}/configs")
target_compile_definitions(cacheprobe_cuda PRIVATE
  CACHEPROBE_DATA_FROM_PROGRAM="${from_program}" CACHEPROBE_DATA_FROM_LIBRARY="${from_library}")

add_executable(cacheprobe app/cli/main.cpp)
target_link_libraries(cacheprobe PRIVATE cacheprobe_app)
# CLI11 is slow to optimise and runs once.
target_compile_options(cacheprobe PRIVATE $<$<CONFIG:Release>:-O0>)

if(CMAKE_CROSSCOMPILING)
  # These parts spend their time waiting for the GPU or a file, and without the optimiser they build in half the time.
  foreach(part cuda results run app)
    target_compile_options(cacheprobe_${part} PRIVATE -O0)
  endforeach()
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
