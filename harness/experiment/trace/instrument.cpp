#include "experiment/trace/instrument.h"

#include <algorithm>

#include "code/ptx/rewrite.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "experiment/kernel/assembly.h"
#include "experiment/trace/residency.h"

namespace cacheprobe::experiment {
namespace {

// In the PTX below, # stands for a prefix that no user's name has. It has no branch, so that a warp is split as it is
// in the kernel itself. Every lane that arrives runs all of it, and #on tells whether it makes the access.
constexpr const char* recorder_registers = R"(
.reg .pred #on, #p, #leads, #first;
.reg .b32 #active, #lanes, #below, #same, #leaders, #sector, #sectors, #mask, #lines, #at, #low, #high, #t, #u;
.reg .b64 #address, #line, #word, #place, #claimed;
)";

// The lowest lane on a line leads it, and gets the mask of the line's sectors.
constexpr const char* recorder_coalescing = R"(
activemask.b32 #active;
vote.sync.ballot.b32 #lanes, #on, #active;
mov.u32 #below, %lanemask_lt;
and.b32 #t, #lanes, #below;
setp.eq.and.u32 #first, #t, 0, #on;
shr.u64 #line, #address, 7;
match.any.sync.b64 #same, #line, #active;
and.b32 #same, #same, #lanes;
and.b32 #t, #same, #below;
setp.eq.and.u32 #leads, #t, 0, #on;
vote.sync.ballot.b32 #leaders, #leads, #active;
popc.b32 #lines, #leaders;
cvt.u32.u64 #sector, #address;
bfe.u32 #sector, #sector, 5, 2;
mov.u32 #mask, 0;
mov.u32 #sectors, 0;
)";

// Takes a sector's number in its line, and its bit. #sectors counts the lines that have it.
constexpr const char* recorder_sector = R"(
setp.eq.u32 #p, #sector, {0};
vote.sync.ballot.b32 #t, #p, #active;
and.b32 #t, #t, #same;
setp.ne.and.u32 #p, #t, 0, #leads;
selp.b32 #t, {1}, 0, #p;
or.b32 #mask, #mask, #t;
vote.sync.ballot.b32 #t, #p, #active;
popc.b32 #t, #t;
add.u32 #sectors, #sectors, #t;
)";

// Takes the addresses of the site's sectors and of the claimed words, and the capacity. The first lane claims the
// request's words, and the others get their place from it. If no lane is on, nothing uses what they get.
constexpr const char* recorder_claim = R"(
mov.u64 #place, {0};
cvt.u64.u32 #word, #sectors;
@#first red.global.add.u64 [#place], #word;
add.u32 #t, #lines, 1;
cvt.u64.u32 #word, #t;
mov.u64 #place, {1};
mov.u64 #claimed, 0;
@#first atom.global.add.u64 #claimed, [#place], #word;
min.u64 #claimed, #claimed, {2};
cvt.u32.u64 #at, #claimed;
brev.b32 #t, #lanes;
clz.b32 #t, #t;
and.b32 #t, #t, 31;
shfl.sync.idx.b32 #at, #at, #t, 31, #active;
setp.lt.and.u32 #first, #at, {2}, #first;
setp.lt.and.u32 #leads, #at, {2}, #leads;
)";

// Takes the log's address, the site's bits of a RequestHeader, the shifts of its warp and threads, and a line's shift.
constexpr const char* recorder_writes = R"(
mov.u32 #high, %ctaid.z;
mov.u32 #t, %nctaid.y;
mov.u32 #u, %ctaid.y;
mad.lo.u32 #high, #high, #t, #u;
mov.u32 #t, %nctaid.x;
mov.u32 #u, %ctaid.x;
mad.lo.u32 #high, #high, #t, #u;
mov.u32 #low, %tid.z;
mov.u32 #t, %ntid.y;
mov.u32 #u, %tid.y;
mad.lo.u32 #low, #low, #t, #u;
mov.u32 #t, %ntid.x;
mov.u32 #u, %tid.x;
mad.lo.u32 #low, #low, #t, #u;
shr.u32 #low, #low, 5;
shl.b32 #low, #low, {2};
or.b32 #low, #low, {1};
popc.b32 #t, #lanes;
shl.b32 #t, #t, {3};
or.b32 #low, #low, #t;
or.b32 #low, #low, #lines;
mov.b64 #word, {{#low, #high}};
mul.wide.u32 #place, #at, 8;
add.u64 #place, #place, {0};
@#first st.global.u64 [#place], #word;
and.b32 #t, #leaders, #below;
popc.b32 #t, #t;
mul.wide.u32 #word, #t, 8;
add.u64 #place, #place, #word;
shl.b64 #line, #line, {4};
cvt.u64.u32 #word, #mask;
or.b64 #word, #word, #line;
@#leads st.global.u64 [#place+8], #word;
bar.warp.sync #active;
)";

// Sets #address and #on.
std::string recorder_condition(const code::PtxInstruction& instruction, bool is_generic) {
  const code::PtxAddress address = instruction.global_address().value();
  std::string text =
      formatted("mov.u64 #address, {};\nadd.s64 #address, #address, {};\n", address.base, address.offset);
  const std::string& guard = instruction.guard;
  if (guard.empty()) {
    text += "setp.eq.u32 #on, 0, 0;\n";
  } else {
    text += guard.starts_with("@!") ? formatted("not.pred #on, {};\n", guard.substr(2))
                                    : formatted("mov.pred #on, {};\n", guard.substr(1));
  }
  if (is_generic) text += "isspacep.global #p, #address;\nand.pred #on, #on, #p;\n";
  // After its size a cp.async may say how much of that to read, or have a predicate to read nothing.
  const std::size_t hints = instruction.opcode.find("L2::cache_hint") != std::string::npos ? 1 : 0;
  if (!instruction.opcode.starts_with("cp.") || instruction.operands.size() <= 3 + hints) return text;
  const std::string& limit = instruction.operands[3];
  return text + (limit.starts_with("%p") ? formatted("not.pred #p, {};\nand.pred #on, #on, #p;\n", limit)
                                         : formatted("setp.ne.and.u32 #on, {}, 0, #on;\n", limit));
}

std::string recorder_of(const code::PtxInstruction& instruction, bool is_generic, std::size_t site,
                        const TraceLayout& layout, std::uint64_t address) {
  const auto address_of_word = [&](std::uint64_t word) { return formatted("{:#x}", address + 8 * word); };
  const auto filled = [](const char* text, const auto&... values) {
    return vformatted(text, fmt::make_format_args(values...));
  };
  std::string text = recorder_registers + recorder_condition(instruction, is_generic) + recorder_coalescing;
  for (unsigned sector = 0; sector < traced_sector_bits; ++sector)
    text += filled(recorder_sector, sector, 1U << sector);
  text += filled(recorder_claim, address_of_word(TraceLayout::sectors_word(site)), address_of_word(0), layout.capacity);
  text += filled(recorder_writes, address_of_word(layout.log_word()), site << RequestHeader::site_shift,
                 RequestHeader::warp_shift, RequestHeader::threads_shift, traced_sector_bits);
  std::string block = "{";
  for (const char c : text) block += c == '#' ? std::string("cacheprobe_trace_") : std::string(1, c);
  return block + "}\n";
}

// The copy gets no more registers than the kernel, and spills the rest. So it can be launched in the same shape, even
// cooperatively, and a log that fills up has the blocks that would have run by then.
std::string header_with_registers(const std::string& header, std::uint64_t registers) {
  const std::size_t end = header.find(')') != std::string::npos ? header.find(')') + 1 : header.size();
  std::string text = header.substr(0, end);
  for (const std::string& directive : split(header.substr(end), '.')) {
    const auto is_it = [&](const char* name) { return directive.starts_with(name); };
    if (!directive.empty() &&
        std::ranges::none_of(std::array{"maxntid", "minnctapersm", "maxnctapersm", "maxnreg"}, is_it))
      text += " ." + directive;
  }
  // A warp's registers come in eights, and 32 still let an SM run all its warps.
  return formatted("{} .maxnreg {}", text, std::clamp<std::uint64_t>((registers + 7) / 8 * 8, 32, 255));
}

}  // namespace

std::string instrumented_ptx(const KernelSource& source, const std::vector<PlannedSite>& sites,
                             const TraceLayout& layout, std::uint64_t address) {
  code::PtxModule module = source.ptx.module;
  code::Replacements replacements;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const code::PtxInstruction& instruction = code::instruction_of(module, sites[i].site.instruction);
    const auto statement = std::ranges::find(module.statements, instruction.id, &code::PtxStatement::instruction);
    replacements[instruction.id] = recorder_of(instruction, sites[i].is_generic, i, layout, address) + statement->text;
  }
  // The kernel's header is the last one before its first instruction, as a declaration may come earlier.
  auto header = std::ranges::find(module.statements, module.functions.at(source.ptx.entry).code.front().id,
                                  &code::PtxStatement::instruction);
  while (header->text.find(".entry ") == std::string::npos) --header;
  header->text = header_with_registers(header->text, thread_registers(source.unchanged));
  return code::print_ptx(module, code::LineTable::instruction_ids, replacements);
}

Variant instrumented_variant(const KernelSource& source, const std::vector<PlannedSite>& sites,
                             const TraceLayout& layout, std::uint64_t address) {
  const std::string ptx = instrumented_ptx(source, sites, layout, address);
  cuda::Assembly assembly = assemble_entries(source, ptx, {source.ptx.entry});
  // Older PTX is given a later header only where it must be, as its target can change the code.
  if (!assembly.cubin && code::predates_hints(source.ptx.module)) {
    assembly = assemble_entries(source, code::with_header_for_hints(ptx, source.ptx.module, source.request.arch),
                                {source.ptx.entry});
  }
  if (!assembly.cubin) throw Unavailable("ptxas refused the instrumented copy: " + split(assembly.log, '\n').front());
  return {.cubin = std::make_shared<const std::string>(std::move(*assembly.cubin)), .entry = source.ptx.entry};
}

}  // namespace cacheprobe::experiment
