#include "experiment/streams/export/export.h"

#include "core/result/readings.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/support/wrapping.h"
#include "experiment/streams/export/device_code.h"
#include "experiment/streams/traffic.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

// A line break would end the comment, and a backslash would carry it on to the next line.
std::string as_comment(std::string text) {
  std::replace(text.begin(), text.end(), '\\', '/');
  std::string comment;
  for (const std::string& line : split(trimmed(wrapped(text)), '\n')) comment += "// " + line + "\n";
  return comment;
}

std::string opening_comment(const Plan& plan, const Point& point, std::string file) {
  constexpr std::string_view plain = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-.";
  if (file.find_first_not_of(plain) != std::string::npos || file.starts_with('-')) file = "THIS_FILE.cu";
  std::vector<std::string> params;
  for (const std::string& axis : plan.axes)
    params.push_back(formatted("{} = {}", axis, value_text(axis, *point.param(axis))));
  std::vector<std::string> metrics{counters::load_requests, counters::store_requests, counters::l1_sectors,
                                   counters::l1_hits,       counters::l2_sectors,     counters::l2_near_hits};
  const Target& target = *point.target;
  if (target.l2_partitions > 1) metrics.emplace_back(counters::l2_far_hits);
  if (!target.is_board()) metrics.insert(metrics.end(), {"dram__bytes_read.sum", "dram__bytes_write.sum"});
  const std::vector<Traffic> traffic = TrafficCounter().count(point);
  const Traffic loads = total_traffic(point, traffic, &Stream::loads);

  std::string advice = formatted(
      "The program puts L2 in the state \"{}\" itself, so it is the program that must be replayed and not the kernel. ",
      name_of(point.launch.cache));
  if (point.launch.warmup > 0) advice += "Take off the counts of `./probe warm-up`, which stops after the warm-up. ";
  advice +=
      formatted("{} {} for {}, and {}. With --csv, `cacheprobe import` turns its counts into hit rates.",
                point.launch.sink == Sink::value
                    ? "Nsight Compute should count"
                    : "The compiler is free to delete or skip these loads, and Nsight Compute will then not count",
                counted(loads.instructions, "load request"), counted(loads.sectors, "sector"),
                counted(total_traffic(point, traffic, &Stream::stores).instructions, "store request"));
  return as_comment(plan.name + (plan.description.empty() ? "" : ": " + plan.description)) +
         as_comment(formatted("Written by cacheprobe for {} and the sizes of {}{}{}.", arch_name(target.arch),
                              target.name, params.empty() ? "" : ", with ", joined(params, ", "))) +
         formatted(
             "//\n//   nvcc -std=c++17 -arch={} -o probe {}\n//   m={}\n"
             "//   ncu --replay-mode application --cache-control none --clock-control none -k probe {}--metrics $m "
             "./probe\n//\n",
             arch_name(target.arch), file, joined(metrics, "\n//   m=$m,"),
             point.launch.cache == CacheState::warm ? "--launch-skip 1 " : "") +
         as_comment(advice);
}

constexpr const char* exported_support = R"(
// Replacement is not strict LRU, so it takes several times L2's size to drive all else out.
__global__ void fill_l2(const uint4* other, u64 bytes, u32* sink, u32 zero) {
  u32 sum = 0;
  for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes / 16; i += gridDim.x * blockDim.x) {
    const uint4 v = __ldcg(other + i);
    sum += v.x + v.y + v.z + v.w;
  }
  if ((sum & zero) != 0) *sink = sum;
}
)";

constexpr const char* exported_discard = R"(
__global__ void empty_l2(char* other, u64 bytes) {
  for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes / 128; i += gridDim.x * blockDim.x)
    asm volatile("discard.global.L2 [%0], 128;" : : "l"(other + 128 * i) : "memory");
}
)";

constexpr const char* exported_check = R"(
void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(1);
}

char* allocate(u64 bytes, bool pinned = false) {
  char* memory;
  check(pinned ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes));
  check(cudaMemset(memory, 0, bytes));
  return memory;
}
)";

std::string buffer_statements(const Point& point) {
  std::string text;
  for (const Stream& owner : point.streams) {
    std::uint64_t bytes = 0;
    for (const Stream& stream : point.streams) {
      if (stream.buffer == owner.index) bytes = std::max(bytes, stream.addresses.offset + stream.addresses.size);
    }
    if (bytes > 0)
      text += formatted("  char* buffer_{} = allocate({}{});\n", letter_of(owner.index), bytes,
                        owner.memory == Memory::pinned ? ", true" : "");
  }
  for (const Stream& stream : point.streams) {
    const char letter = letter_of(stream.index);
    text += formatted("  char* {} = buffer_{} + {};\n", letter, letter_of(stream.buffer), stream.addresses.offset);
    if (stream.chases()) text += formatted("  link_{0}<<<256, 256>>>({0});\n", letter);
    if (stream.persist == 0) continue;
    text += formatted(
        "  check(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, gpu.persistingL2CacheMaxSize));\n  "
        "cudaStreamAttrValue window{{}};\n"
        "  window.accessPolicyWindow = {{{}, {}, {:#}f, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming}};\n"
        "  check(cudaStreamSetAttribute(cudaStreamLegacy, cudaStreamAttributeAccessPolicyWindow, &window));\n",
        letter, stream.addresses.size, stream.persist);
  }
  return text;
}

std::string exported_main(const Point& point, bool empties) {
  const Launch& launch = point.launch;
  const std::vector<Phase> phases = point.phases();
  std::uint64_t shared = 0;
  for (const Phase& phase : phases) shared = std::max(shared, shared_bytes(phase));
  std::string text =
      formatted("\nint main({}) {{\n  cudaDeviceProp gpu;\n  check(cudaGetDeviceProperties(&gpu, 0));\n{}",
                launch.warmup > 0 ? "int argc, char**" : "", buffer_statements(point));
  text += formatted(
      "  u32* sink = (u32*)allocate(12);\n  check(cudaFuncSetAttribute(probe, "
      "cudaFuncAttributePreferredSharedMemoryCarveout, {}));\n",
      launch.carveout);
  if (launch.l2_fetch != 0)
    text += formatted("  check(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, {}));\n", launch.l2_fetch);
  std::string blocks = std::to_string(launch.blocks);
  if (phases.size() > 1) {
    text += formatted(
        "  int resident;  // The blocks wait for one another, so they must all run at once.\n"
        "  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, probe, {}, {}));\n",
        launch.threads, shared);
    blocks = formatted("min({}, resident * gpu.multiProcessorCount)", blocks);
  }

  text +=
      "\n  const u64 other_bytes = 3ull * gpu.l2CacheSize;\n  char* other = allocate(other_bytes);\n"
      "  fill_l2<<<8 * gpu.multiProcessorCount, 256>>>((uint4*)other, other_bytes, sink, 0);\n";
  if (empties) text += "  empty_l2<<<8 * gpu.multiProcessorCount, 256>>>(other, other_bytes);\n";
  if (launch.cache == CacheState::dirty) text += "  check(cudaMemset(other, 1, other_bytes));\n";
  std::string pointers;
  for (const Stream& stream : point.streams) pointers += formatted("{}, ", letter_of(stream.index));
  const auto call = [&](const char* measured) {
    return formatted("  probe<<<{}, {}, {}>>>({}sink, 0{});\n", blocks, launch.threads, shared, pointers,
                     launch.warmup > 0 ? measured : "");
  };
  if (launch.cache == CacheState::warm)
    text += call(", 1") + (phases.size() > 1 ? "  check(cudaMemset(sink, 0, 8));\n" : "");
  return text + call(", argc == 1") + "  check(cudaGetLastError());\n  check(cudaDeviceSynchronize());\n}\n";
}

}  // namespace

std::string export_point(const Plan& plan, std::optional<std::size_t> number, const std::string& file_name) {
  if (number ? *number > plan.points.size() : plan.points.size() > 1)
    throw InputError(formatted("{} has {}; pick one by its number in the table with --point, or with --set", plan.name,
                               counted(plan.points.size(), "point")));
  const PlannedPoint& planned = plan.points.at(number.value_or(1) - 1);
  const Point& point = planned.point;
  if (!planned.unsupported.empty()) throw InputError(planned.unsupported);
  if (point.target->arch < 70)
    throw InputError("Nsight Compute needs sm_70 or later, so there is no export for " + point.target->name);

  const bool empties = point.target->can_empty_l2() &&
                       (point.launch.cache == CacheState::cold || point.launch.cache == CacheState::warm);
  return opening_comment(plan, point, file_name) + "\n#include <cstdio>\n#include <cstdlib>\n\n" +
         exported_device_code(point) + exported_support + (empties ? exported_discard : "") + exported_check +
         exported_main(point, empties);
}

}  // namespace cacheprobe::experiment
