#pragma once

#include <vector>

namespace cacheprobe::inline core {

// A file that cmake/embed_files.cmake has put in the program.
struct EmbeddedFile {
  const char* name;
  const char* text;
};

[[nodiscard]] const std::vector<EmbeddedFile>& device_sources();  // ptx/
[[nodiscard]] const std::vector<EmbeddedFile>& target_files();    // configs/targets/
[[nodiscard]] const std::vector<EmbeddedFile>& page_files();      // harness/results/report/page/

}  // namespace cacheprobe::inline core
