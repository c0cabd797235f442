#include "app/cli/output_kinds.h"

#include "core/support/digest.h"
#include "core/support/encoding.h"
#include "core/support/files.h"
#include "core/support/paths.h"
#include "core/support/sizes.h"
#include "core/support/text.h"

namespace cacheprobe::app {
namespace {

constexpr std::string_view digest_words = "cacheprobe replaces this file only while its digest is ";

bool has_all_parts(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::all_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// It may have been indented anew. A bundle's manifest starts in the same way, and has no device.
bool starts_as_result(std::string_view text) {
  std::string start(text.substr(0, 4 * kib));
  std::erase_if(start, [](char c) { return c == ' ' || c == '\t' || c == '\n'; });
  return start.starts_with(R"({"schema":)") &&
         has_all_parts(start, {R"("tool":{"version":)", R"("device":{"name":)", R"("backend":)"});
}

bool starts_as_kind(std::string_view text, OutputKind kind) {
  switch (kind) {
    case OutputKind::json:
      return starts_as_result(text);
    case OutputKind::csv:
      return text.starts_with("experiment,point,gpu,arch,") &&
             text.substr(0, text.find('\n')).ends_with(",findings,reason");
    case OutputKind::html:
      return text.starts_with("<!DOCTYPE html>\n") &&
             has_all_parts(text, {" - cacheprobe</title>\n", "\n<h1>cacheprobe <small>"});
    case OutputKind::junit:
      return text.starts_with("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"cacheprobe\"");
    case OutputKind::program:
      return has_all_parts(text, {"// Written by cacheprobe for sm_", "__global__"});
    default:
      return has_all_parts(text, {"# Written by `cacheprobe characterize`", "\narch = "});
  }
}

Content content_by_digest(const std::string& text, OutputKind kind) {
  const std::size_t words = text.rfind(digest_words);
  if (words == std::string::npos) return Content::unsure;
  const std::string before_its_line = text.substr(0, text.rfind('\n', words) + 1);
  return with_digest(before_its_line, kind) == text ? Content::ours : Content::edited;
}

}  // namespace

Content content_of(const std::filesystem::path& path, OutputKind kind) {
  if (std::filesystem::is_block_file(path)) return Content::foreign;
  if (is_stream(path) || !std::filesystem::exists(path)) return Content::nothing;
  // This holds the headings of the widest CSV, and the whole of a program.
  constexpr std::size_t judged_bytes = 16 * mib;
  std::optional<std::string> text = decoded_by_mark(read_start(path, judged_bytes));
  if (!text) return Content::foreign;
  if (text->empty()) return Content::nothing;
  std::erase(*text, '\r');
  if (!starts_as_kind(*text, kind)) return Content::foreign;
  return kind == OutputKind::program || kind == OutputKind::target ? content_by_digest(*text, kind) : Content::ours;
}

std::string description_of(OutputKind kind) {
  constexpr std::array descriptions{"a result of --json",  "a table of --csv",      "a page of --html",
                                    "a report of --junit", "a program of `export`", "a target file of `characterize`"};
  return descriptions.at(static_cast<std::size_t>(kind));
}

std::string with_digest(const std::string& text, OutputKind kind) {
  return formatted("{}{} {}{}.\n", text, kind == OutputKind::program ? "//" : "#", digest_words, digest_of_lines(text));
}

}  // namespace cacheprobe::app
