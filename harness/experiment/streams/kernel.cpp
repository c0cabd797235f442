#include "experiment/streams/kernel.h"

#include <bit>

#include "core/support/digest.h"
#include "core/support/embedded.h"
#include "core/support/text.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/pacing.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

// Whether some index reaches the top bit of a u32, which the cursor and the divisions need clear.
bool needs_wide_indices(const Phase& phase) {
  constexpr std::uint64_t top_bit = std::uint64_t{1} << 31U;
  const Schedule schedule = make_schedule(phase);
  std::uint64_t largest = std::max(schedule.threads * steps_per_round(phase), schedule.accesses / schedule.threads);
  for (const Stream& stream : phase.streams) {
    const Addresses& at = stream.addresses;
    const Schedule own = schedule_of(phase, stream);
    largest = std::max<std::uint64_t>({largest, Walk(at, own).layout().period.value, at.elements(), at.stride});
    if (at.pattern == Pattern::tiled && (at.size / at.width >= top_bit || tiled_reach(at, own) >= top_bit)) return true;
  }
  return largest >= top_bit;
}

// Launch bounds tell ptxas how many registers a thread may have. 256 threads get all 255, so smaller blocks share it.
// With a least block count of 1, ptxas keeps a round's loads in flight instead of saving registers.
std::string launch_bounds(const Point& point, bool timed) {
  const std::uint64_t threads = std::max<std::uint64_t>(256, std::bit_ceil(point.launch.threads));
  // The latency probe of one plain stream is small enough to be held to a full SM without spilling.
  const Stream& first = point.streams.front();
  const bool fills_sm = timed && !point.target->is_board() && !point.target->older_code_arch &&
                        point.launch.blocks > 1 && point.streams.size() == 1 && first.access.does().fills_registers() &&
                        !hint_of(first.access) && first.addresses.pattern == Pattern::linear &&
                        first.access.type.bytes() <= 16 && !needs_wide_indices(point.phases().front());
  return fills_sm ? formatted("{0}, threads_per_sm / {0}", threads) : formatted("{}, 1", threads);
}

constexpr const char* no_hint = R"("", "")";

// The last two arguments of such a macro.
std::string hint_arguments(const Access& access) {
  const std::string create = ptx_createpolicy(access, "policy");
  return create.empty() ? no_hint : formatted(R"(".reg .b64 policy; {}; ", ", policy")", create);
}

// A call of one of the macros of ptx/extended_access.cuh.
std::string further_declaration(const Stream& stream) {
  const Access& access = stream.access;
  const std::string start = formatted("Access{}, \"{}\"", stream.index, ptx_instruction(access));
  const std::string hint = hint_arguments(access);
  const int bytes = access.type.bytes();
  if (access.op == Op::atom) return formatted("CP_ATOM({}, {}, {}, {});\n", start, bytes, access.type.name, hint);
  if (access.op == Op::tex) return formatted("CP_TEXTURE({}, {});\n", start, bytes / 4);
  if (access.op == Op::bulk_prefetch) return formatted("CP_BULK_PREFETCH({}, {});\n", start, hint);
  if (!stream.copies_in_bulk())
    return formatted("CP_ONE_WAY({}, {}, {});\n", start, access.op == Op::red ? 1 : ptx::line_bytes, hint);
  // The comment gives a kernel whose tensor map differs a name of its own.
  const std::uint32_t promotion = prefetch_bytes(access.policy);
  return formatted(
      "CP_ACCESS(Readback{0}, LOAD, \"ld.shared.v4.u32\", 4, 4, u32, {1});\n{2}({3}, Readback{0}, {4});{5}\n",
      stream.index, no_hint, access.op == Op::bulk ? "CP_BULK" : "CP_TENSOR", start, hint,
      promotion > 0 ? formatted("  // With an L2 promotion of {} bytes.", promotion) : "");
}

// A call of one of the macros of ptx/access.cuh. Streams go by number, so that nothing a user typed becomes code.
std::string access_declaration(const Stream& stream) {
  if (stream.has_further_op()) return further_declaration(stream);
  const Access& access = stream.access;
  const std::string instruction = ptx_instruction(access);
  if (!access.does().moves_data()) return formatted("CP_PREFETCH(Access{}, \"{}\");\n", stream.index, instruction);

  const std::string hint = hint_arguments(access);
  const DataType& type = access.type;
  const std::string shape = formatted("{}, {}, {}", type.lanes, type.lane_bytes, type.lane_bytes == 8 ? "u64" : "u32");
  if (!access.does().fills_shared()) {
    return formatted("CP_ACCESS(Access{}, {}, \"{}\", {}, {});\n", stream.index, stream.stores() ? "STORE" : "LOAD",
                     instruction, shape, hint);
  }
  return formatted(
      "CP_ACCESS(Readback{0}, LOAD, \"ld.shared.{1}\", {2}, {3});\nCP_COPY(Access{0}, \"{4}\", {5}, Readback{0}, "
      "{6});\n",
      stream.index, type.name, shape, no_hint, instruction, type.bytes(), hint);
}

// A Walk takes the pacer for one more stream, which makes no access.
constexpr const char* pacing_stream = R"(struct PacingStream : Pacer {
  static constexpr bool chases = false;
  static constexpr int group = -1;
  CP_SHARED explicit PacingStream(const Control& control) : Pacer{control.report_address + sizeof(Report), control.zero} {}
  CP_SHARED void look_up(Step&) {}
  CP_SHARED void make(Step&) {}
  CP_SHARED void collect(Step&) {}
};
)";

std::string extended_code_comment() {
  static const std::string comment = [] {
    std::string all;
    for (const EmbeddedFile& file : device_sources()) all += is_extended_source(file.name) ? file.text : "";
    return formatted("// With the extended streams of digest {}.\n", digest(all));
  }();
  return comment;
}

const char* port_of(const Stream& stream) {
  if (stream.copies_in_bulk()) return "BulkPort";
  if (stream.uses_tma()) return "BulkPrefetchPort";
  return stream.reads_texture() ? "TexturePort" : "PlainPort";
}

// The statements that make one block's share of a phase.
std::string phase_statements(const Point& point, const Phase& phase, std::size_t number, const Kernel& kernel,
                             const char* block) {
  const char* index = needs_wide_indices(phase) ? "u64" : "u32";
  const int steps = kernel.steps[phase.streams.front().index];
  std::string barriers;
  std::string streams;
  int group = 0;
  for (std::size_t i = 0; i < phase.streams.size(); ++i) {
    const Stream& stream = phase.streams[i];
    // Neighbouring streams that all store, or that all do not, form a group, whose accesses are issued together.
    if (i > 0 && stream.stores() != phase.streams[i - 1].stores()) ++group;
    const Pattern pattern = stream.addresses.pattern;
    const bool folds = Walk(stream.addresses, schedule_of(phase, stream)).folds();
    if (stream.copies_in_bulk())
      barriers += formatted("    WarpBarrier barrier{0}(arguments.extension[{0}]);\n", stream.index);
    if (stream.access.op == Op::bulk_tensor)
      barriers += formatted("    acquire_tensor_map(arguments.stream[{}]);\n", stream.index);
    if (stream.is_extended()) {
      streams += formatted(
          ",\n      ExtendedStream<{1}<Access{0}>, {2}, {3}, {4}, {5}, {6}, {7}>(\n"
          "          arguments.stream[{0}], arguments.extension[{0}], arguments.control[{8}].bounds, {9}, {{{10}}})",
          stream.index, port_of(stream), index,
          pattern == matrix_pattern ? "matrix_pattern" : "Pattern::" + name_of(pattern), folds, group, steps,
          stream.has_own_pace(), number, block, stream.copies_in_bulk() ? formatted("barrier{}", stream.index) : "");
      continue;
    }
    streams +=
        formatted(",\n      Stream<Access{0}, {1}, Pattern::{2}, {3}, {4}, {5}, {6}>(arguments.stream[{0}], thread)",
                  stream.index, index, name_of(pattern), folds, group, steps, kernel.timed ? "Stopwatch" : "Untimed");
  }
  if (kernel.paced && is_paced(point, phase))
    streams += formatted(",\n      PacingStream(arguments.control[{}])", number);
  const std::string body =
      kernel.timed ? formatted("TimedWalk<{}>", index)
                   : formatted("Walk<{}, {}, {}, Sink::{}>", index, steps, kernel.loops, name_of(phase.launch.sink));
  return formatted(
      "    const {0} thread = thread_in_scope<{0}>(arguments.control[{1}].bounds, {2});\n"
      "{5}    {3}::run(arguments.control[{1}], thread{4});\n",
      index, number, block, body, streams, barriers);
}

std::string kernel_body(const Point& point, const std::vector<Phase>& phases, const Kernel& kernel) {
  if (phases.size() == 1) return phase_statements(point, phases.front(), 0, kernel, "blockIdx.x");
  std::vector<std::string> parts;
  parts.reserve(phases.size());
  for (const Phase& phase : phases) {
    parts.push_back(formatted(
        "#pragma unroll 1\n"
        "  for (u32 block = blockIdx.x; block < arguments.control[{}].bounds.blocks; block += gridDim.x) {{\n{}  }}\n",
        parts.size(), phase_statements(point, phase, parts.size(), kernel, "block")));
  }
  return joined(parts, "  end_phase(arguments.control[0]);\n");
}

}  // namespace

Kernel generate_kernel(const Point& point, bool timed) {
  const std::vector<Phase> phases = point.phases();
  const Launch& launch = phases.front().launch;
  Kernel kernel{.steps = std::vector<int>(point.streams.size()), .phases = phases.size(), .timed = timed};
  kernel.loops =
      timed || phases.size() > 1 || !launch.covers || launch.scope != Scope::grid || launch.passes + launch.warmup > 1;
  for (const Phase& phase : phases) {
    for (const Stream& stream : phase.streams)
      kernel.steps[stream.index] = timed ? 1 : static_cast<int>(steps_per_round(phase));
    if (!timed && is_paced(point, phase)) kernel.paced = true;
  }
  kernel.l1_opt_in = launch.l1_opt_in && point.target->code_arch() < 70;
  // The comment gives such a kernel a name of its own.
  std::string accesses = kernel.l1_opt_in ? "// With -dlcm=ca.\n" : "";
  kernel.extended = point.any(&Stream::is_extended);
  if (kernel.extended) accesses += extended_code_comment();
  for (const Stream& stream : point.streams) {
    kernel.accesses.push_back(stream.access);
    accesses += access_declaration(stream);
  }
  if (kernel.paced) accesses += formatted("{}{}", pacer_source, pacing_stream);
  const std::string bounds = launch_bounds(point, timed);
  const std::string body = kernel_body(point, phases, kernel);
  const auto definition = [&](const std::string& name) {
    return formatted(
        "namespace cacheprobe::ptx::{0}_code {{\n{1}"
        "extern \"C\" __global__ void __launch_bounds__({2}) {0}(const {6}Arguments<{3}, {4}> arguments) "
        "{{\n{5}}}\n}}\n",
        name, accesses, bounds, phases.size(), point.streams.size(), body, kernel.extended ? "Extended" : "");
  };
  kernel.name = "probe_" + digest(definition("probe"));
  kernel.definition = definition(kernel.name);
  return kernel;
}

std::string no_probe_reason(const Point& point) {
  for (const Stream& stream : point.streams) {
    if (stream.has_further_op()) return formatted("stream {}'s {}", stream.name, name_of(stream.access.op));
    if (stream.access.policy.fences())
      return formatted("stream {}'s {}", stream.name, stream.access.policy.in(Slot::ordering)->name);
    if (stream.has_own_pace()) return formatted("stream {}'s share, every or wrap", stream.name);
    if (stream.is_extended())
      return formatted("stream {}'s {}", stream.name,
                       stream.addresses.pattern == matrix_pattern ? "matrix" : "records");
  }
  return "";
}

std::string program_source(const std::vector<const Kernel*>& kernels) {
  std::string source = "#include \"walk.cuh\"\n";
  if (std::any_of(kernels.begin(), kernels.end(), [](const Kernel* kernel) { return kernel->timed; }))
    source += "#include \"stopwatch.cuh\"\n";
  if (std::any_of(kernels.begin(), kernels.end(), [](const Kernel* kernel) { return kernel->extended; }))
    source += "#include \"extended_stream.cuh\"\n";
  for (const Kernel* kernel : kernels) source += "\n" + kernel->definition;
  return source;
}

std::string support_source() { return "#include \"support.cuh\"\n"; }

}  // namespace cacheprobe::experiment
