# Of the two last parts, only the reader of a bundle's manifest takes a user's input.
set(bundle "${PROJECT_SOURCE_DIR}/harness/run/bundle")
add_executable(cacheprobe_fuzz parsers.cpp "${bundle}/manifest.cpp" "${bundle}/folder.cpp")
cacheprobe_unify(cacheprobe_fuzz)
target_include_directories(cacheprobe_fuzz PRIVATE ..)
target_link_libraries(cacheprobe_fuzz PRIVATE cacheprobe_experiment cacheprobe_results)
target_link_options(cacheprobe_fuzz PRIVATE -fsanitize=fuzzer)
