// The stored form of a trace, which lies in a capture's folder.
#pragma once

#include <filesystem>
#include <memory>

#include "experiment/trace/indexed_trace.h"

namespace cacheprobe::experiment {

constexpr std::uint64_t trace_schema = 1;
constexpr const char* trace_file = "launch.trace";

// Only its owner can read it, as addresses tell of the data. Throws std::system_error.
void save_trace(const Trace& trace, const std::filesystem::path& file);

// Throws InputError.
[[nodiscard]] std::shared_ptr<const IndexedTrace> load_trace(const std::filesystem::path& file);

// Whether there is a capture, and its folder has a `trace_file`.
[[nodiscard]] bool has_stored_trace(const CapturedLaunch* capture);

}  // namespace cacheprobe::experiment
