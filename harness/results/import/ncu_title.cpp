#include "results/import/transcript.h"

#include <utility>

#include "core/support/decimal.h"
#include "core/support/numerals.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

// Takes "(4096, 1, 1)x(256, 1, 1)" off the end of the name.
void move_launch_shape(KernelIdentity& identity) {
  std::string& name = identity.name;
  const std::size_t times = name.rfind(")x(");
  const std::size_t open = times == std::string::npos ? times : name.rfind('(', times);
  if (open == std::string::npos || name.find_first_not_of("0123456789(), x", open) != std::string::npos) return;
  identity.grid = name.substr(open, times + 1 - open);
  identity.block = name.substr(times + 2);
  name = trimmed(name.substr(0, open));
}

// "2022-Aug-02 03:37:38", which versions up to 2022 print.
bool is_launch_time(std::string_view field) {
  return only_digits(field.substr(0, 4)) && field.find('-') == 4 && field.find(':') != std::string_view::npos;
}

// False if it is none of the fields that follow a kernel's name.
bool read_title_field(std::string_view field, NcuTitle& title) {
  if (is_launch_time(field)) return true;
  const std::size_t blank = field.rfind(' ');
  if (blank == std::string_view::npos) return false;
  std::string label(field.substr(0, blank));
  std::string number(field.substr(blank + 1));
  if (number == "invocations") label = std::exchange(number, label);
  KernelIdentity& identity = title.identity;
  if (label == "CC") return (identity.arch = arch_of_capability(number)) != 0;
  const std::optional<std::uint64_t> count = whole_number(number);
  if (!count) return false;
  if (label == "Device") {
    identity.device = "device " + number;
  } else if (label == "Block Size") {
    identity.block = number;
  } else if (label == "Grid Size") {
    identity.grid = number;
  } else if (lowercase(label) == "invocations") {
    identity.invocations = *count;
    title.is_summary = true;
  } else {
    return label.ends_with("Context") || label == "Stream";
  }
  return true;
}

}  // namespace

std::optional<NcuTitle> parse_ncu_title(std::string_view line) {
  NcuTitle title;
  std::string_view rest = trimmed(line);
  while (!rest.empty()) {
    const std::size_t comma = rest.rfind(", ");
    const bool is_first = comma == std::string_view::npos;
    if (!read_title_field(trimmed(rest.substr(is_first ? 0 : comma + 1)), title)) break;
    rest = rest.substr(0, is_first ? 0 : comma);
  }
  const bool has_stream =
      line.find(", Stream ") != std::string_view::npos && rest.find(", Stream ") == std::string::npos;
  if (!has_stream && !title.is_summary && title.identity.arch == 0) return std::nullopt;
  title.identity.name = rest;
  move_launch_shape(title.identity);
  return title;
}

}  // namespace cacheprobe::results
