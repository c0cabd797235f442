#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cacheprobe::app {

// The command line, as it was typed.
struct Arguments {
  std::vector<std::string> words;  // All of it, from the program's name on.
  std::string command;
  std::vector<std::string> inputs;
  std::vector<std::string> overrides;
  std::vector<std::string> archs;
  std::string arch;
  std::string backend = "auto";
  std::string counters = "auto";
  std::string stage = "plan";
  std::string target;
  int device = -1;
  bool strict = false;
  bool predict = false;
  bool trace = false;
  bool resume = false;
  bool watch = false;
  bool force = false;
  bool verbose = false;
  double time_limit_s = 0;
  double tolerance_percent = 5;
  std::size_t point = 0;

  // For the user's own code.
  std::vector<std::string> kernels;
  std::vector<std::string> required;
  std::vector<std::string> forbidden;
  std::vector<std::string> allowed;
  std::vector<std::string> includes;
  std::vector<std::string> defines;
  std::vector<std::string> nvcc_flags;

  // For the user's program.
  std::vector<std::string> program;  // All that follows --.
  std::uint64_t launch = 0;
  bool baseline = false;

  std::string json;
  std::string csv;
  std::string html;
  std::string junit;
  std::string output = "-";
};

// Carries out the command, and returns the exit code. Throws InputError and Unavailable.
[[nodiscard]] int carry_out_command(Arguments given);

}  // namespace cacheprobe::app
