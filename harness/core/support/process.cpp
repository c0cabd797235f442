#include "core/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/support/files.h"

namespace cacheprobe::inline core {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::transform(strings.begin(), strings.end(), pointers.begin(), [](std::string& s) { return s.data(); });
  return pointers;
}

void inherit_environment(std::vector<std::string>& variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    const auto overrides = [&](const std::string& variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(variables, overrides)) variables.emplace_back(inherited);
  }
}

}  // namespace

ProcessResult run_process(std::vector<std::string> command, std::vector<std::string> variables) {
  inherit_environment(variables);
  const TemporaryFolder folder;
  const std::string output = folder.path() / "output";
  const std::string errors = folder.path() / "errors";

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int refused = posix_spawnp(&child, command.at(0).c_str(), &actions, nullptr, null_terminated(command).data(),
                                   null_terminated(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (refused != 0) throw std::system_error(refused, std::generic_category(), "cannot start " + command[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "cannot wait for " + command[0]);
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(output), read_file(errors)};
}

void replace_process(std::vector<std::string> command, std::vector<std::string> variables) {
  inherit_environment(variables);
  execve(command.at(0).c_str(), null_terminated(command).data(), null_terminated(variables).data());
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace cacheprobe::inline core
