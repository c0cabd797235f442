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

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/cli/main.cpp")
add_library(cacheprobe_harness STATIC ${sources} ${embedded})
target_include_directories(cacheprobe_harness PUBLIC . "${PROJECT_SOURCE_DIR}")
target_compile_definitions(cacheprobe_harness PUBLIC CACHEPROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(cacheprobe_harness PUBLIC cacheprobe_dependencies)

list(JOIN CACHEPROBE_BUILD_PREFIXES ":" prefixes)
target_compile_definitions(cacheprobe_harness PRIVATE CACHEPROBE_BUILD_PREFIXES="${prefixes}")

cacheprobe_unify_folders(cacheprobe_harness)
set_source_files_properties(config/toml_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(cacheprobe cli/main.cpp)
target_link_libraries(cacheprobe PRIVATE cacheprobe_harness)
# CLI11 is slow to optimise and runs once.
target_compile_options(cacheprobe PRIVATE $<$<CONFIG:Release>:-O1>)
