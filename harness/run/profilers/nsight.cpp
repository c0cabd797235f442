#include "run/profilers/nsight.h"

#include <cmath>

#include "core/result/readings.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "cuda/toolkit.h"
#include "results/import/profile.h"

namespace cacheprobe::run {

NsightCounters::NsightCounters(std::vector<std::string> own_command, int device_index,
                               const measuring::Launchable& sample) try
    : own_command_(std::move(own_command)),
      program_(cuda::find_toolkit_file("CACHEPROBE_NCU", {"ncu"}, "Nsight Compute")) {
  const ProcessResult listed = run_process({program_, "--query-metrics", "--devices", std::to_string(device_index)});
  for (const std::string& line : split(listed.output, '\n')) known_.insert(line.substr(0, line.find(' ')));
  static_cast<void>(read({{&sample, measuring::Extent::nothing}}, {counters::l1_sectors}));
  if (!known_.contains(split(counters::l1_sectors, '.').front()))
    throw Unavailable(formatted("{} --query-metrics does not list the counters of this GPU", program_));
} catch (const std::system_error& error) {
  throw Unavailable(error.what());
}

std::string NsightCounters::missing_counter(const std::string& counter) {
  const std::string base = counter.substr(0, counter.find('.'));
  return known_.contains(base) ? "" : "Nsight Compute lists no counter " + base + " for this GPU";
}

std::vector<CounterRows> NsightCounters::count(const std::vector<CountRequest>& requests, const Launched& launched) {
  std::vector<CounterRows> counts;
  for (const auto& [trials, counters] : requests) {
    counts.push_back(read(trials, counters));
    std::for_each(trials.begin(), trials.end(), launched);
  }
  return counts;
}

// It is the whole process that is replayed, as replaying a kernel would lose the state that L2 was put in.
CounterRows NsightCounters::read(const std::vector<Trial>& trials, const std::vector<std::string>& counters) const try {
  const std::string log =
      profiler_log({program_, "--replay-mode", "application", "--cache-control", "none", "--clock-control", "none",
                    "--print-units", "base", "--metrics", joined(counters, ",")},
                   own_command_, trials);
  const std::vector<results::ProfiledKernel> launches = results::parse_profile(log, "ncu").kernels;
  if (launches.size() != trials.size())
    throw Unavailable(formatted("Nsight Compute returned {} of {} launches", launches.size(), trials.size()));
  CounterRows rows(trials.size());
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (!launches[i].identity.name.starts_with(trials[i].work->facts().kernel))
      throw Unavailable("Nsight Compute returned other launches than were made");
    for (const std::string& name : counters) {
      const results::ProfiledValue* figure = launches[i].find(name);
      rows[i].push_back(figure != nullptr ? figure->value : std::nan(""));
    }
  }
  return rows;
} catch (const InputError& error) {
  throw Unavailable(error.what());
}

}  // namespace cacheprobe::run
