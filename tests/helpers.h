#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/process.h"
#include "cuda/disk_cache.h"
#include "experiment/config/config.h"
#include "experiment/sweep/plan.h"
#include "parts.h"
#include "run/pipeline/toolchain.h"

namespace cacheprobe::test {

// A file of the repository. A test program that was copied elsewhere finds it from the working folder.
std::filesystem::path source_file(const std::string& relative);

// The program beside the tests.
std::filesystem::path program();

// Whether this is a board's build under qemu. Then NVRTC cannot be loaded, and the program cannot start itself.
bool is_emulated();
#define SKIP_IF_EMULATED()                                                                                  \
  do {                                                                                                      \
    if (is_emulated()) GTEST_SKIP() << "under qemu there is no NVRTC, and the program cannot start itself"; \
  } while (false)

ProcessResult cacheprobe_on_gpu(std::vector<std::string> arguments, std::vector<std::string> variables = {});
// With any GPU hidden.
ProcessResult cacheprobe(const std::vector<std::string>& arguments, std::vector<std::string> variables = {});

// Files of one test.
struct Scratch {
  [[nodiscard]] std::string path(const std::string& name) const { return folder.path() / name; }
  std::string file(const std::string& name, const std::string& text) const;  // NOLINT(modernize-use-nodiscard)

  TemporaryFolder folder;
};

// Kept in the build folder, so that tests neither compile twice nor touch the user's cache.
DiskCache kernel_cache();

const Toolchain& local_toolchain();

Config config_of(const std::string& text, const std::vector<std::string>& overrides = {});

// For the H200.
Plan plan_of(const std::string& text, const std::vector<std::string>& overrides = {});

// The first point of a config with one stream, from the bodies of its [launch] and [[stream]].
Point point_of(const std::string& launch, const std::string& stream);

// The message of the InputError that `action` throws.
template <class Action>
std::string input_error(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace cacheprobe::test
