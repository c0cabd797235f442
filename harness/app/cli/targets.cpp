#include "app/cli/commands.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "core/target/target_file.h"
#include "results/report/table.h"
#include "run/characterize/characterize.h"
#include "run/pipeline/session.h"

namespace cacheprobe::app {

std::string targets_text(bool colour) {
  std::vector<results::Column> columns{
      {"target"}, {"GPU"}, {"arch"}, {"SMs", {}, true}, {"L1", {}, true}, {"L2", {}, true}, {"partitions", {}, true},
      {"figures"}};
  for (const auto& [name, target] : known_targets()) {
    const auto cached = [has = target.has_caches()](const std::string& text) { return has ? text : "-"; };
    results::add_row(
        columns, {name, target.name, arch_name(target.arch), std::to_string(target.sms),
                  cached(bytes_text(static_cast<double>(target.l1_bytes))),
                  cached(bytes_text(static_cast<double>(target.l2_bytes))),
                  cached(std::to_string(target.l2_partitions)), target.measured.empty() ? "documented" : "measured"});
  }
  return results::render_table(columns, colour) + "\n" +
         wrapped(formatted(
             "Pick one with `run --target NAME`; without a GPU the default is {}. `cacheprobe characterize -o "
             "FILE` describes the GPU in front of it, and --target takes that file too.",
             default_target));
}

std::string characterize_text(int device, const Progress& progress) {
  const cuda::Gpu gpu = cuda::query_gpu(device);
  const run::LocalToolchain toolchain(cuda::DiskCache::standard());
  run::GpuSession session(gpu, false, toolchain);
  run::Experiments experiments(session.streams(), gpu.target, toolchain);
  const run::Characterization found = run::characterize(experiments, gpu.target, progress);
  return formatted(
             "# Written by `cacheprobe characterize` with CUDA {}. The counts, the clock and l2_bytes are the "
             "driver's.\n"
             "# By timing, one SM finds {} in its own part of L2, and part of a buffer of up to {} in L2 as a whole.\n",
             cuda::nvrtc_info().version, bytes_text(static_cast<double>(found.near_l2_bytes)),
             bytes_text(static_cast<double>(found.any_l2_bytes))) +
         target_file_text(found.target);
}

}  // namespace cacheprobe::app
