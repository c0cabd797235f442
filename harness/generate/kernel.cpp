#include "generate/kernel.h"

#include <bit>

#include "plan/walk.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

// Whether some index reaches the top bit of a u32, which the cursor and the divisions need clear.
bool needs_wide_indices(const Point& point, const Schedule& schedule) {
  std::uint64_t largest = std::max(schedule.threads * steps_per_round(point), schedule.accesses / schedule.threads);
  for (const Stream& stream : point.streams) {
    const Walk walk(stream.addresses, schedule);
    largest = std::max<std::uint64_t>(
        {largest, walk.layout().period.value, stream.addresses.elements(), stream.addresses.stride});
  }
  return largest >= std::uint64_t{1} << 31U;
}

// Launch bounds tell ptxas how many registers a thread may have. 256 threads get all 255, so smaller blocks share it.
std::uint64_t thread_bound(std::uint64_t threads) { return std::max<std::uint64_t>(256, std::bit_ceil(threads)); }

}  // namespace

Kernel generate_kernel(const Point& point, bool timed) {
  const Launch& launch = point.launch;
  const Schedule schedule = make_schedule(point);
  const bool wide = needs_wide_indices(point, schedule);
  const char* index = wide ? "u64" : "u32";
  Kernel kernel;
  kernel.timed = timed;
  kernel.steps = timed ? 1 : static_cast<int>(steps_per_round(point));
  kernel.loops = timed || !launch.covers || launch.scope != Scope::grid || launch.passes + launch.warmup > 1;

  // Streams go by number, so that nothing a user typed becomes code.
  std::string accesses;
  std::string streams;
  int group = 0;
  for (std::size_t i = 0; i < point.streams.size(); ++i) {
    const Stream& stream = point.streams[i];
    const DataType& type = stream.access.type;
    if (i > 0 && stream.loads() != point.streams[i - 1].loads()) ++group;
    kernel.accesses.push_back(stream.access);
    accesses +=
        formatted("CP_ACCESS(Access{}, {}, \"{}\", {}, {}, {});\n", i, stream.loads() ? "LOAD" : "STORE",
                  ptx_instruction(stream.access), type.lanes, type.lane_bytes, type.lane_bytes == 8 ? "u64" : "u32");
    streams += formatted(",\n    Stream<Access{0}, {1}, Pattern::{2}, {3}, {4}, {5}>(arguments.stream[{0}], thread)", i,
                         index, name_of(stream.addresses.pattern), Walk(stream.addresses, schedule).folds(), group,
                         timed && stream.loads() ? "Stopwatch" : "Untimed");
  }
  const std::string body =
      timed ? formatted("TimedWalk<{}>", index)
            : formatted("Walk<{}, {}, {}, Sink::{}>", index, kernel.steps, kernel.loops, name_of(launch.sink));
  // With a least block count of 1, ptxas keeps a round's loads in flight instead of saving registers.
  // The twin of one plain stream is small enough to be held to a full SM without spilling.
  const Stream& first = point.streams.front();
  const bool fills_sm = timed && launch.blocks > 1 && point.streams.size() == 1 &&
                        first.addresses.pattern == Pattern::linear && first.access.type.bytes() <= 16 && !wide;
  const std::string bounds = fills_sm ? formatted("{0}, threads_per_sm / {0}", thread_bound(launch.threads))
                                      : formatted("{}, 1", thread_bound(launch.threads));
  const auto definition = [&](const std::string& name) {
    return formatted(
        "namespace cacheprobe::ptx::{0}_code {{\n{1}"
        "extern \"C\" __global__ void __launch_bounds__({2}) {0}(const Arguments<{3}> arguments) {{\n"
        "  using Body = {5};\n"
        "  const {4} thread = Body::thread(arguments.control);\n"
        "  Body::run(arguments.control{6});\n"
        "}}\n}}\n",
        name, accesses, bounds, point.streams.size(), index, body, streams);
  };
  kernel.name = "probe_" + digest(definition("probe"));
  kernel.definition = definition(kernel.name);
  return kernel;
}

std::string program_source(const std::vector<const Kernel*>& kernels) {
  std::string source = "#include \"walk.cuh\"\n";
  if (std::any_of(kernels.begin(), kernels.end(), [](const Kernel* kernel) { return kernel->timed; })) {
    source += "#include \"stopwatch.cuh\"\n";
  }
  for (const Kernel* kernel : kernels) source += "\n" + kernel->definition;
  return source;
}

std::string support_source() { return "#include \"support.cuh\"\n"; }

}  // namespace cacheprobe
