set(embedded "")
function(cacheprobe_embed function)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  set(script "${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFUNCTION=${function}" "-DOUTPUT=${output}" "-DFILES=${files}" -P "${script}"
    DEPENDS ${files} "${script}"
    VERBATIM)
  set(embedded ${embedded} "${output}" PARENT_SCOPE)
endfunction()
cacheprobe_embed(device_sources ptx/*.h ptx/*.cuh)
cacheprobe_embed(target_files configs/targets/*.toml)
cacheprobe_embed(page_files harness/results/report/page/*)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/app/cli/main.cpp")
add_library(cacheprobe_harness OBJECT ${sources} ${embedded})
set_target_properties(cacheprobe_harness PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(cacheprobe_harness PUBLIC . "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(cacheprobe_harness PUBLIC CACHEPROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(cacheprobe_harness PUBLIC cacheprobe_dependencies)

list(JOIN CACHEPROBE_BUILD_PREFIXES ":" prefixes)
file(RELATIVE_PATH installed_configs "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/cacheprobe/configs")
target_compile_definitions(cacheprobe_harness PRIVATE
  CACHEPROBE_BUILD_PREFIXES="${prefixes}" CACHEPROBE_INSTALLED_CONFIGS="${installed_configs}")

cacheprobe_unify_folders(cacheprobe_harness)
set_source_files_properties(core/toml/library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(cacheprobe app/cli/main.cpp)
target_link_libraries(cacheprobe PRIVATE cacheprobe_harness)
# CLI11 is slow to optimise and runs once.
target_compile_options(cacheprobe PRIVATE $<$<CONFIG:Release>:-O0>)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Shared, so that it offers the names of include/ alone and our libraries cannot clash with a user's copies of them.
add_library(cacheprobe_library SHARED)
target_link_libraries(cacheprobe_library PRIVATE cacheprobe_harness)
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
