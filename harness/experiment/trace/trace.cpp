#include "experiment/trace/trace.h"

#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

// The target is left out, as a prediction for an older GPU changes it.
std::uint64_t traced_code_digest(const KernelSource& source) {
  std::string text = source.ptx.entry;
  for (const code::PtxStatement& statement : source.ptx.module.statements) {
    if (!statement.text.starts_with(".target ")) text.append("\n").append(statement.text);
  }
  return memory_digest(text);
}

std::uint64_t traced_data_digest(const CapturedLaunch& capture) {
  std::string text = joined(capture.parameters, "");
  for (const CapturedMemory& memory : capture.memory) text += formatted(" {}", memory.digest_before);
  return memory_digest(text);
}

std::string traced_shape_text(const TracedLaunch& launch) {
  const auto text = [](const std::array<std::uint64_t, 3>& sizes) {
    return formatted("{}x{}x{}", sizes[0], sizes[1], sizes[2]);
  };
  return formatted("{} blocks of {} threads", text(launch.blocks), text(launch.threads));
}

}  // namespace

TracedLaunch traced_launch(const KernelPoint& point) {
  const cuda::Grid& grid = point.grid;
  return {.code = traced_code_digest(*point.source),
          .data = point.capture ? traced_data_digest(*point.capture) : 0,
          .blocks = {grid.blocks.x, grid.blocks.y, grid.blocks.z},
          .threads = {grid.threads.x, grid.threads.y, grid.threads.z}};
}

std::string trace_mismatch(const TracedLaunch& traced, const KernelPoint& point) {
  const TracedLaunch wanted = traced_launch(point);
  if (traced.code != wanted.code) return "it is of other code";
  if (traced.data != wanted.data) return "it is of a launch with other parameters or memory";
  if (traced == wanted) return "";
  return formatted("it is of {}, and this launch has {}", traced_shape_text(traced), traced_shape_text(wanted));
}

}  // namespace cacheprobe::experiment
