#pragma once

#include <string>
#include <vector>

#include "core/support/process.h"

namespace cacheprobe::cuda {

// A program of the CUDA Toolkit. One that refuses an input is told from one that does not work at all, since only the
// first is a fault of the user's code.
class ToolkitProgram {
 public:
  ToolkitProgram(std::string name, std::string path) : name_(std::move(name)), path_(std::move(path)) {}

  // These throw Unavailable if it is not found.
  static ToolkitProgram nvcc();
  static ToolkitProgram ptxas();
  static ToolkitProgram cuobjdump();
  static ToolkitProgram nvdisasm();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  // A result that is a failure is the program's answer to these arguments. Throws Unavailable if it does not work.
  [[nodiscard]] ProcessResult run(const std::vector<std::string>& arguments) const;

  // Throws Unavailable unless its --version is that of one of NVIDIA's programs.
  void check_identity() const;

  // Throws Unavailable.
  [[noreturn]] void report_broken(const std::string& symptom) const;

 private:
  [[nodiscard]] ProcessResult started_with(std::vector<std::string> arguments) const;

  std::string name_;
  std::string path_;
};

// A program's message, with the name that the user knows in place of that of a temporary file.
[[nodiscard]] std::string with_file_renamed(std::string message, const std::string& temporary, const std::string& name);

}  // namespace cacheprobe::cuda
