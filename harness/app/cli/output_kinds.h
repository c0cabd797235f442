#pragma once

#include <filesystem>
#include <string>

#include "core/support/names.h"

namespace cacheprobe::app {

enum class OutputKind { json, csv, html, junit, program, target };
constexpr auto spellings(OutputKind /*unused*/) {
  return std::array{"json", "csv", "html", "junit", "program", "target"};
}

// What the -o of `export` or `characterize` writes.
[[nodiscard]] inline OutputKind source_kind(const std::string& command) {
  return command == "export" ? OutputKind::program : OutputKind::target;
}

// What writing an output would replace.
enum class Content {
  nothing,  // There is no file, or it is empty, or it is a stream.
  ours,
  unsure,  // A program or a target file of ours that has no digest, so that an edit would not show.
  edited,
  foreign,
};

// Judged by the file's content, whatever its name is. Throws std::system_error.
[[nodiscard]] Content content_of(const std::filesystem::path& path, OutputKind kind);

// For messages: "a result of --json".
[[nodiscard]] std::string description_of(OutputKind kind);

// Users edit programs and target files. This appends a comment with the digest, so that an edit can be detected.
[[nodiscard]] std::string with_digest(const std::string& text, OutputKind kind);

}  // namespace cacheprobe::app
