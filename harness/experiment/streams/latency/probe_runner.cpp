#include "experiment/streams/latency/probe_runner.h"

#include "core/support/memo.h"

namespace cacheprobe::experiment {

ProbeRun first_undisturbed(const std::function<ProbeRun()>& launch) {
  constexpr int most_tries = 6;
  constexpr double budget_us = 2e6;
  double spent_us = 0;
  for (int i = 0; i < most_tries && spent_us < budget_us; ++i) {
    ProbeRun run = launch();
    if (!run.interrupted) return run;
    spent_us += run.checksum.microseconds;
  }
  throw Unavailable("another process kept taking the GPU, and its caches, while the loads were being timed");
}

ProbeRun ProbeRunner::run(const StreamLaunch& probe, bool primed) {
  return first_undisturbed(
      [&] { return gpu_.executor().watch().during(&probe, [&] { return launch_once(probe, primed); }); });
}

void ProbeRunner::hold_and_restore(double hold_us, CacheState state) const {
  gpu_.executor().queue().hold(hold_us);
  restoring_.record();
  gpu_.executor().l2().restore(state);
  restored_.record();
}

double ProbeRunner::usual_restoring_us(CacheState state) {
  return remembered(usual_restoring_us_, state, [&] {
    std::array<double, 5> samples{};
    for (double& sample : samples) {
      hold_and_restore(2 * measuring::hold_microseconds, state);
      cuda::synchronize();
      sample = restored_.microseconds_since(restoring_);
    }
    return *std::min_element(samples.begin(), samples.end());
  });
}

// All of it is queued before any of it runs, since the driver gives an idle GPU to whoever else is waiting. The probe
// notices for itself if it is stopped; before that, it shows in the time that restoring L2 takes.
ProbeRun ProbeRunner::launch_once(const StreamLaunch& probe, bool primed) {
  probe.prepare();
  const Point& point = probe.point();
  const double longest_restoring_us = 1.25 * usual_restoring_us(point.launch.cache) + 50;
  const std::uint64_t timings = gpu_.results_address() + StreamGpu::timings_offset;
  const std::size_t bytes = point.streams.size() * sizeof(ptx::Timings);
  // The launch that warms L2 has timings of its own, after the others.
  ProbeRun run{.streams = std::vector<ptx::Timings>(2 * point.streams.size())};
  if (probe.facts().keeps_lines) measuring::release_persisting_lines();
  gpu_.clear_results(StreamGpu::timings_offset + 2 * bytes);
  hold_and_restore(5 * measuring::hold_microseconds, point.launch.cache);
  if (point.launch.cache == CacheState::warm) {
    gpu_.launch_selected(Extent::whole, timings + bytes);
    gpu_.clear_results(sizeof(ptx::Report::checksum));
  }
  for (std::size_t i = 0; primed && i < point.streams.size(); ++i) {
    const Addresses& at = point.streams[i].addresses;
    cuda::launch_with(prime_, measuring::filling_grid(gpu_.executor().gpu().target),
                      ptx::u64{gpu_.places()[i].buffer + at.offset}, ptx::u64{at.stride}, ptx::u64{at.elements()},
                      ptx::u32{0});
  }
  run.checksum = gpu_.run_selected(timings, false);  // A probe adds up what it loads without being asked.
  CACHEPROBE_CUDA(cuMemcpyDtoH, run.streams.data(), cuda::device_pointer(timings), 2 * bytes);
  const auto was_stopped = [](const ptx::Timings& stream) { return stream.interruptions > 0; };
  run.interrupted = restored_.microseconds_since(restoring_) > longest_restoring_us ||
                    std::any_of(run.streams.begin(), run.streams.end(), was_stopped);
  run.streams.resize(point.streams.size());
  return run;
}

}  // namespace cacheprobe::experiment
