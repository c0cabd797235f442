add_executable(cacheprobe_fuzz parsers.cpp)
target_include_directories(cacheprobe_fuzz PRIVATE ..)
target_link_libraries(cacheprobe_fuzz PRIVATE cacheprobe_parsers)
target_link_options(cacheprobe_fuzz PRIVATE -fsanitize=fuzzer)
