#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cacheprobe::inline core {

struct ProcessResult {
  int exit_code = 0;  // 128 plus the signal, if one ended it.
  std::string output;
  std::string errors;
};

// Runs command[0] without a shell, with `variables` (NAME=value) added to the environment.
// Throws std::system_error if it cannot be started.
[[nodiscard]] ProcessResult run_process(std::vector<std::string> command, std::vector<std::string> variables = {});

// Replaces this process by that command, as exec does. Returns only if it fails.
void replace_process(std::vector<std::string> command, std::vector<std::string> variables);

// The file of the running program.
[[nodiscard]] std::filesystem::path own_program();

}  // namespace cacheprobe::inline core
