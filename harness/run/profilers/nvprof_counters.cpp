#include "run/profilers/nvprof_counters.h"

#include <set>

#include "core/support/error.h"
#include "core/support/text.h"
#include "cuda/toolkit.h"
#include "experiment/streams/traffic.h"
#include "results/import/mapping.h"

namespace cacheprobe::run {
namespace {

constexpr std::array nvprof_metrics{
    "gld_transactions",        "gst_transactions",       "l1_cache_global_hit_rate",     "l2_read_transactions",
    "l2_l1_read_transactions", "l2_l1_read_hit_rate",    "l2_texture_read_transactions", "l2_tex_read_transactions",
    "l2_tex_read_hit_rate",    "dram_read_transactions", "dram_write_transactions"};

// A profile has the sum of a launch, with no way to take a part off.
bool is_counted_whole(const Point& point) {
  const std::vector<experiment::Phase> phases = point.phases();
  return point.launch.warmup == 0 && phases.size() == 1 && experiment::table_sectors(phases.front()) == 0 &&
         !point.any(&Stream::prefetches) && !point.any(&Stream::has_further_op);
}

// Kepler's L1 hit rate is of the loads that use L1, and .nc loads go through another cache.
bool all_loads_use_l1(const Point& point) {
  return !point.any([&](const Stream& s) {
    return s.loads() && (!stays_in_l1(s.access, point.target->arch) || s.access.policy.has("nc"));
  });
}

}  // namespace

NvprofCounters::NvprofCounters(std::vector<std::string> own_command, const measuring::Launchable& sample) try
    : own_command_(std::move(own_command)),
      program_(cuda::find_toolkit_file("CACHEPROBE_NVPROF", {"nvprof"}, "the board's CUDA Toolkit")) {
  const auto printed = [&](const char* option) {
    const ProcessResult result = run_process({program_, option});
    return result.output + result.errors;
  };
  replays_process_ = printed("--help").find("--replay-mode") != std::string::npos;
  std::set<std::string> listed;
  for (const std::string& line : split(printed("--query-metrics"), '\n')) listed.insert(line.substr(0, line.find(':')));
  for (const char* metric : nvprof_metrics) {
    if (!listed.contains(metric)) continue;
    if (passes_.empty() || !replays_process_) passes_.emplace_back();
    passes_.back().emplace_back(metric);
  }
  if (passes_.empty())
    throw Unavailable(formatted("{} --query-metrics lists no metric of this GPU's caches", program_));
  static_cast<void>(by_kernel({{&sample, measuring::Extent::nothing}}, {passes_.front().front()}));
} catch (const std::system_error& error) {
  throw Unavailable(error.what());
}

// A kernel that nvprof replays finds L2 as its last replay left it, so such a figure is not taken.
std::map<std::string, ProfiledKernel> NvprofCounters::by_kernel(const std::vector<Trial>& trials,
                                                                const std::vector<std::string>& metrics) const try {
  std::vector<std::string> command{program_, "--metrics", joined(metrics, ",")};
  if (replays_process_) command.insert(command.end(), {"--replay-mode", "application"});
  const std::string log = profiler_log(command, own_command_, trials);
  const bool replayed = !replays_process_ && log.find("will be replayed") != std::string::npos;
  std::map<std::string, ProfiledKernel> kernels;
  for (ProfiledKernel& kernel : results::parse_profile(log, "nvprof").kernels) {
    if (replayed) {
      kernel.values.clear();
      kernel.absent[metrics.front()] = "this nvprof replays the kernel for it, which loses the state of L2";
    }
    kernels[kernel.identity.name] = kernel;
  }
  for (const Trial& trial : trials) {
    if (!kernels.contains(trial.work->facts().kernel)) throw Unavailable("nvprof has no figures for a kernel that ran");
  }
  return kernels;
} catch (const InputError& error) {
  throw Unavailable(error.what());
}

void NvprofCounters::read_distinct(const std::map<const StreamLaunch*, Metrics*>& launches) const {
  constexpr std::size_t repeats = 3;
  std::vector<Trial> trials;
  for (const auto& entry : launches) trials.insert(trials.end(), repeats, {entry.first});
  std::map<std::string, ProfiledKernel> all;
  for (const std::vector<std::string>& metrics : passes_) {
    for (auto& [name, kernel] : by_kernel(trials, metrics)) {
      ProfiledKernel& whole = all.try_emplace(name, ProfiledKernel{kernel.identity}).first->second;
      whole.values.merge(kernel.values);
      whole.absent.merge(kernel.absent);
    }
  }
  for (const auto& [launch, metrics] : launches) {
    ProfiledKernel& kernel = all.at(launch->facts().kernel);
    kernel.identity.arch = launch->point().target->arch;
    *metrics = results::map_metrics(kernel, results::ProfilerTool::nvprof).metrics;
    if (!all_loads_use_l1(launch->point())) metrics->values.erase("l1_hit_rate");
    std::erase_if(metrics->absent, [](const auto& entry) { return find_metric(entry.first) != nullptr; });
  }
}

// nvprof adds up the launches of a kernel, so points that share one go to different processes.
void NvprofCounters::add_counts(const std::vector<StreamLaunch>& launches,
                                std::vector<measuring::LaunchResult>& results) const {
  std::vector<Metrics> counted(launches.size());
  std::vector<std::map<const StreamLaunch*, Metrics*>> processes;
  std::map<std::string, std::size_t> uses;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!results[i].error.empty() || !is_counted_whole(launches[i].point())) continue;
    const std::size_t process = uses[launches[i].facts().kernel]++;
    if (process == processes.size()) processes.emplace_back();
    processes[process][&launches[i]] = &counted[i];
  }
  measuring::LaunchResult all;
  for (const auto& distinct : processes) measuring::recording_error(all, [&] { read_distinct(distinct); });
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (results[i].error.empty()) results[i].error = all.error;
    if (results[i].error.empty()) results[i].metrics.merge(counted[i]);
  }
}

}  // namespace cacheprobe::run
