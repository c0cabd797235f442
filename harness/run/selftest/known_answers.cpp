#include "run/selftest/known_answers.h"

#include <sys/utsname.h>

#include <sstream>
#include <system_error>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "core/target/target_file.h"

namespace cacheprobe::run {
namespace {

bool meets_condition(const Target& target, const std::string& word, const Location& where) {
  if (word == "card") return !target.shares_host_memory();
  if (word.starts_with("=sm_")) return target.arch == parse_arch(word.substr(1));
  if (word.starts_with("sm_")) return target.arch >= parse_arch(word);
  throw InputError(where, formatted("unknown condition `{}`: write sm_80, =sm_90 or card", word));
}

}  // namespace

std::vector<std::string> known_answer_files(const std::filesystem::path& shipped, const Target& target) try {
  const std::filesystem::path list = shipped / known_answers_list;
  std::vector<std::string> files;
  for (const std::string& line : split(read_file(list), '\n')) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string name;
    if (!(words >> name)) continue;
    bool suits = true;
    for (std::string word; words >> word;) suits = meets_condition(target, word, {list.string()}) && suits;
    if (suits) files.push_back((shipped / name).string());
  }
  if (files.empty()) throw InputError({list.string()}, formatted("it has no known answer for {}", target.name));
  return files;
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

bool are_known_answers(const std::vector<experiment::Config>& configs) {
  return !configs.empty() && configs.front().name == "selftest-counts";
}

SelfTest describe_machine(const cuda::Gpu& gpu) {
  utsname system{};
  const bool is_known = uname(&system) == 0;
  return {.driver = gpu.driver_version,
          .host = is_known ? formatted("{} {} {}", system.sysname, system.release, system.machine) : "",
          .target = target_file_text(gpu.target)};
}

}  // namespace cacheprobe::run
