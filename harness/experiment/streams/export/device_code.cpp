#include "experiment/streams/export/device_code.h"

#include "core/support/embedded.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/pacing.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

bool shuffles(const Stream& stream) {
  return contains(std::array{Pattern::random, Pattern::chase, Pattern::zipf}, stream.addresses.pattern);
}

std::string pattern_library() {
  std::string text = "// ---- cacheprobe's seeded patterns. The experiment itself follows them.\n";
  for (const std::string_view name : {"integers.h", "zipf.h", "pattern.h"}) {
    const auto& files = device_sources();
    std::string_view file =
        std::find_if(files.begin(), files.end(), [&](const EmbeddedFile& f) { return f.name == name; })->text;
    text += file.substr(file.find("namespace cacheprobe"));
  }
  return "#pragma nv_diag_suppress 177  // Not all that is declared here is used.\n#define CP_SHARED __device__ "
         "inline\n" +
         text + "using namespace cacheprobe::ptx;\n\n// ---- The experiment.\n";
}

template <class Numbers>
std::string braced(const Numbers& numbers) {
  std::vector<std::string> texts;
  texts.reserve(std::size(numbers));
  for (const auto number : numbers) texts.push_back(formatted("{}u", number));
  return "{" + joined(texts, ", ") + "}";
}

std::string index_table(const Stream& stream) {
  constexpr std::size_t most_entries = std::size_t{1} << 20U;
  const std::vector<std::uint32_t>& entries = stream.addresses.indices->entries;
  if (entries.size() > most_entries)
    throw InputError(formatted("stream {} has {} indices, and an exported file can hold {}", stream.name,
                               entries.size(), most_entries));
  std::string text = formatted("__device__ u32 indices_{}[] = {{", letter_of(stream.index));
  for (std::size_t i = 0; i < entries.size(); ++i) text += formatted("{}{},", i % 12 == 0 ? "\n    " : " ", entries[i]);
  return text + "};\n";
}

// The statements that return the element at position k.
std::string element_statements(const Stream& stream, const ptx::Layout& layout) {
  const auto divisor = [](const ptx::Divisor& d) {
    return braced(std::array<ptx::u64, 4>{d.value, d.reciprocal64, d.reciprocal32, d.shift});
  };
  const auto shuffle = [](const ptx::Shuffle& s) { return braced(std::array{s.count, s.mask, s.shift}); };
  switch (stream.addresses.pattern) {
    case Pattern::linear:
      return "  return k;\n";
    case Pattern::broadcast:
      return "  return k / 32;\n";
    case Pattern::indices:
      return formatted(
          "  return atomicOr(&indices_{}[k], 0);  // Neither L1 nor the counters of loads see an atomic.\n",
          letter_of(stream.index));
    case Pattern::tiled:
      return formatted(
          "  const u64 step = k / {0}, block = k % {0} / {1}, thread = k % {1};\n  return (thread * {2} + block * {3} "
          "+ step * {4}) % {5};\n",
          layout.tiles.scope_threads.value, layout.tiles.block_threads.value, layout.tiles.thread_stride,
          layout.tiles.block_stride, layout.tiles.step_stride, layout.tiles.elements.value);
    case Pattern::zipf:
      return formatted("  const Zipf zipf{{{}u, {},\n      {},\n      {}}};\n  return zipf_rank(zipf, k, {}u);\n",
                       layout.zipf.end, braced(layout.zipf.beyond), braced(layout.zipf.chance),
                       braced(layout.zipf.factor), layout.key);
    default:
      return formatted(
          "  Layout layout{{}};\n  layout.key = {}u;\n  layout.records = {{{}, {},\n      {}u, {}, {}}};\n  return "
          "random_element(layout, k);\n",
          layout.key, divisor(layout.records.record), divisor(layout.records.window), layout.records.whole_windows,
          shuffle(layout.records.whole), shuffle(layout.records.last));
  }
}

std::string access_function(const Stream& stream) {
  const Access& access = stream.access;
  const bool loads = access.op == Op::load;
  const bool wide = access.type.lane_bytes == 8;
  const char constraint = wide ? 'l' : 'r';
  std::vector<std::string> places;
  std::vector<std::string> outputs;
  std::vector<std::string> values;
  for (int i = 0; i < access.type.lanes; ++i) {
    places.push_back(formatted("%{}", loads ? i : 1));
    values.push_back(formatted("v[{}]", i));
    outputs.push_back(formatted("\"={}\"(v[{}])", constraint, i));
  }
  const std::string data = places.size() == 1 ? places.front() : "{" + joined(places, ", ") + "}";
  const auto statement = [&](const std::string& operands, const std::string& bindings) {
    const std::string create = ptx_createpolicy(access, "policy");
    const std::string code = ptx_instruction(access) + " " + operands;
    return formatted("  asm volatile(\"{}\"\n               {});\n",
                     create.empty()
                         ? code + ";"
                         : formatted("{{ .reg .b64 policy; {};\"\n               \"{}, policy; }}", create, code),
                     bindings);
  };

  const char letter = letter_of(stream.index);
  const char* lane = wide ? "u64" : "u32";
  if (loads) {
    return formatted(
        "__device__ {0} load_{1}(const char* p) {{\n  {0} v[{2}];\n{3}  return {4};\n}}\n", lane, letter, places.size(),
        statement(formatted("{}, [%{}]", data, places.size()), formatted(": {} : \"l\"(p)", joined(outputs, ", "))),
        joined(values, " + "));
  }
  if (stream.stores())
    return formatted("__device__ void store_{}(char* p, {} v) {{\n{}}}\n", letter, lane,
                     statement("[%0], " + data, formatted(R"(: : "l"(p), "{}"(v))", constraint)));
  if (stream.prefetches())
    return formatted("__device__ void prefetch_{}(const char* p) {{\n{}}}\n", letter,
                     statement("[%0]", ": : \"l\"(p)"));
  return formatted("__device__ void copy_{}(const char* p, char* shared) {{\n{}}}\n", letter,
                   statement(formatted("[%0], [%1], {}", access.type.bytes()),
                             R"(: : "r"((u32)__cvta_generic_to_shared(shared)), "l"(p))"));
}

// A node's first word is the next node's number. Its other words are 0.
std::string ring_kernel(const Stream& stream, const ptx::Layout& layout) {
  return formatted(
      "__global__ void link_{0}(char* {0}) {{\n"
      "  for (u64 k = blockIdx.x * blockDim.x + threadIdx.x; k < {1}; k += gridDim.x * blockDim.x)\n"
      "    *({2}*)({0} + element_{0}(k) * {3}) = element_{0}(k + 1);\n}}\n",
      letter_of(stream.index), layout.period.value, stream.access.type.lane_bytes == 8 ? "u64" : "u32", layout.stride);
}

std::string stream_functions(const Stream& stream, const Schedule& schedule) {
  const Addresses& at = stream.addresses;
  const Walk walk(at, schedule);
  const ptx::Layout& layout = walk.layout();
  std::string wraps =
      layout.period.value < schedule.accesses || stream.chases() ? formatted("  k %= {};\n", layout.period.value) : "";
  if (walk.folds()) wraps += formatted("  k %= {};\n", layout.cycle.value);
  return formatted(
      "// Stream {}: {} of {}, {}. Access k goes to this element.\n{}__device__ u64 element_{}(u64 k) "
      "{{\n{}{}}}\n{}{}\n",
      letter_of(stream.index), bytes_text(static_cast<double>(at.size)), stream.access.type.name, name_of(at.pattern),
      at.indices ? index_table(stream) : "", letter_of(stream.index), wraps, element_statements(stream, layout),
      access_function(stream), stream.chases() ? ring_kernel(stream, layout) : "");
}

std::string access_statement(const Stream& stream, const Phase& phase, std::uint64_t shared_start) {
  const char letter = letter_of(stream.index);
  const std::uint64_t stride = Walk(stream.addresses, make_schedule(phase)).layout().stride;
  const std::string address = formatted("{0} + element_{0}(k) * {1}", letter, stride);
  if (stream.chases()) return formatted("sum += node_{0} = load_{0}({0} + node_{0} * {1});", letter, stride);
  if (stream.stores()) return formatted("store_{}({}, sum + k);", letter, address);
  if (stream.prefetches()) return formatted("prefetch_{}({});", letter, address);
  if (stream.access.op == Op::load) return formatted("sum += load_{}({});", letter, address);
  return formatted("copy_{}({}, landing + {} + step * {} + threadIdx.x * {});", letter, address, shared_start,
                   shared_bytes_of_a_step(stream, phase.launch), stream.addresses.width);
}

// Neighbouring streams that are all stores, or all not, make their steps together.
std::string round_statements(const Phase& phase) {
  const Schedule schedule = make_schedule(phase);
  const std::uint64_t steps = steps_per_round(phase);
  const bool has_tail = schedule.accesses % (steps * schedule.threads) != 0;
  std::string text;
  std::uint64_t shared_start = 0;
  for (auto stream = phase.streams.begin(); stream != phase.streams.end();) {
    text += formatted(
        "#pragma unroll\n      for (u64 step = 0; step < {}; ++step) {{\n        const u64 k = (first + step * {} + "
        "thread) ^ (pass & zero);\n",
        steps, schedule.threads);
    if (has_tail) text += formatted("        if (k >= {}) continue;\n", schedule.accesses);
    bool copies = false;
    for (const bool stores = stream->stores(); stream != phase.streams.end() && stream->stores() == stores; ++stream) {
      text += formatted("        {}\n", access_statement(*stream, phase, shared_start));
      shared_start += steps * shared_bytes_of_a_step(*stream, phase.launch);
      copies = copies || stream->access.op == Op::cp_async;
    }
    text += copies ? "      }\n      asm volatile(\"cp.async.wait_all;\");\n" : "      }\n";
  }
  return text;
}

std::string phase_loops(const Point& point, const Phase& phase, bool is_one_of_several) {
  const bool has_warmup = point.launch.warmup > 0;
  const Launch& launch = phase.launch;
  const Schedule schedule = make_schedule(phase);
  std::string starts = is_paced(point, phase) ? "    pacer.begin_pass();\n" : "";
  for (const Stream& stream : phase.streams) {
    if (!stream.chases()) continue;
    starts += formatted("    u64 node_{0} = element_{0}(thread * {1} + (pass & zero));\n", letter_of(stream.index),
                        Walk(stream.addresses, schedule).layout().advance);
  }
  const std::string thread =
      launch.scope == Scope::block
          ? "threadIdx.x"
          : formatted("{} * {}ull + threadIdx.x", is_one_of_several ? "block" : "blockIdx.x", launch.threads);
  return formatted(
      "{}#pragma unroll 1\n  for (u32 pass = 0; pass < {}; ++pass) {{\n    const u64 thread = {};\n{}#pragma unroll 1\n"
      "    for (u64 first = 0; first < {}; first += {}) {{\n{}    }}\n  }}\n",
      is_one_of_several
          ? formatted("#pragma unroll 1\n  for (u64 block = blockIdx.x; block < {}; block += gridDim.x)\n",
                      launch.blocks)
          : "",
      has_warmup ? formatted("{} + measured * {}", launch.warmup, launch.passes) : std::to_string(launch.passes),
      thread, starts, schedule.accesses, steps_per_round(phase) * schedule.threads, round_statements(phase));
}

constexpr const char* exported_barrier =
    R"(// Waits for the whole grid by atomics alone: a load would be counted, and a fence would empty L1.
__device__ void end_phase(u32* arrivals, u32 phases, u32 zero) {
  __syncthreads();
  if (gridDim.x > 1 && threadIdx.x == 0) {
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(arrivals));
    while (atomicAdd(arrivals, zero) < phases * gridDim.x) __nanosleep(500);
  }
  __syncthreads();
}

)";

}  // namespace

std::string exported_device_code(const Point& point) {
  const std::vector<Phase> phases = point.phases();
  std::string text =
      point.any(shuffles) ? pattern_library() : "using u32 = unsigned int;\nusing u64 = unsigned long long;\n";
  text += "\n";
  std::string body = point.any([](const Stream& s) { return s.access.op == Op::cp_async; })
                         ? "  extern __shared__ __align__(16) char landing[];\n"
                         : "";
  body += "  u64 sum = 0;\n";
  if (std::any_of(phases.begin(), phases.end(), [&](const Phase& phase) { return is_paced(point, phase); })) {
    text += formatted("{}\n", pacer_source);
    body += "  Pacer pacer{(u64)(sink + 2), zero};\n";
  }
  for (std::size_t i = 0; i < phases.size(); ++i) {
    for (const Stream& stream : phases[i].streams) text += stream_functions(stream, make_schedule(phases[i]));
    body += (i > 0 ? formatted("  end_phase(sink + 1, {}, zero);\n", i) : "") +
            phase_loops(point, phases[i], phases.size() > 1);
  }
  if (point.launch.sink == Sink::value) body += "  if (((sum ^ sum >> 32) & zero) != 0) *sink = sum;\n";
  if (point.launch.sink == Sink::pointer) body += "  if (sink == nullptr) *(volatile u32*)sink = sum;\n";
  std::string pointers;
  for (const Stream& stream : point.streams) pointers += formatted("char* {}, ", letter_of(stream.index));
  // This is another kernel than ours, and the blocks of "fill" must run at once in it too.
  const Launch& launch = point.launch;
  const std::string bounds =
      launch.fills ? formatted("{}, {}", launch.threads, launch.resident_blocks) : std::to_string(launch.threads);
  return formatted(
      "{}{}// `zero` is 0, but the compiler cannot know that. It keeps the loads from being merged, hoisted or "
      "deleted.\n"
      "__global__ void __launch_bounds__({}) probe({}u32* sink, u32 zero{}) {{\n{}}}\n",
      text, phases.size() > 1 ? exported_barrier : "", bounds, pointers,
      point.launch.warmup > 0 ? ", u32 measured" : "", body);
}

}  // namespace cacheprobe::experiment
