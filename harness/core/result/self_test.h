#pragma once

#include <string>

namespace cacheprobe::inline core {

// What `selftest` keeps of the machine, beside the points of the known answers.
struct SelfTest {
  std::string driver;  // The newest CUDA that it supports: "13.0".
  std::string host;    // "Linux 5.15.148-tegra aarch64".
  std::string target;  // The text of a target file, with the driver's figures.
};

}  // namespace cacheprobe::inline core
