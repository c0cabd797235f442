#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/support/embedded.h"

namespace cacheprobe::cuda {

struct NvrtcInfo {
  std::filesystem::path file;
  std::string version;  // "13.0".
  std::vector<int> archs;
};

struct Binary {
  std::string ptx;
  std::string cubin;
};

class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Both load NVRTC on first use, and throw Unavailable without it. Both may be called from many threads.
[[nodiscard]] const NvrtcInfo& nvrtc_info();
[[nodiscard]] Binary nvrtc_compile(const std::string& source, const std::vector<EmbeddedFile>& headers,
                                   const std::vector<std::string>& options);

}  // namespace cacheprobe::cuda
