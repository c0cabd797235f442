#include "code/audit/audit.h"

#include <bit>
#include <numeric>

#include "code/audit/load_order.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

using Sites = std::vector<const AccessSite*>;

// Bit i of an origin is stream i's pointer. The bit below from_memory is any argument that is no pointer and no bound.
constexpr Origins other_argument = from_memory >> 1U;
constexpr Origins any_stream = other_argument - 1;

Origins argument_origins(const ExpectedKernel& expected, std::size_t offset) {
  for (std::size_t i = 0; i < expected.accesses.size(); ++i) {
    const std::size_t base = expected.accesses[i].base_argument;
    if (offset >= base && offset < base + sizeof(std::uint64_t)) return Origins{1} << i;
  }
  const auto holds = [&](const ArgumentRange& range) { return offset >= range.begin && offset < range.end; };
  return std::ranges::any_of(expected.bounds, holds) ? 0 : other_argument;
}

SassForm form_of(const SassFunction& function, const AccessSite& site) {
  SassForm form{function.code[site.index].opcode, site.access.policy};
  if (site.descriptor.kind == Descriptor::Kind::hint) form.hint = site.descriptor.hint;
  return form;
}

std::pair<Verdict, std::string> judge_counts(const std::vector<int>& planned, Sites sites) {
  std::erase_if(sites, [](const AccessSite* site) { return site->is_spare; });
  const int total = std::accumulate(planned.begin(), planned.end(), 0);
  const auto found = static_cast<int>(sites.size());
  if (found < total) return {Verdict::merged, formatted("{} of its {} instructions are left", found, total)};
  if (found > total) {
    return {Verdict::unchecked,
            formatted("the compiler made {} instructions of its {}, so they cannot be matched", found, total)};
  }
  int planned_inside = 0;
  for (auto depth = static_cast<int>(planned.size()) - 1; depth > 0; --depth) {
    planned_inside += planned[static_cast<std::size_t>(depth)];
    const auto inside = std::ranges::count_if(sites, [&](const AccessSite* s) { return s->loop_depth >= depth; });
    if (inside < planned_inside)
      return {Verdict::hoisted, formatted("{} of its instructions moved out of a loop", planned_inside - inside)};
  }
  return {Verdict::ok, ""};
}

std::pair<Verdict, std::string> judge_sites(const SassFunction& function, const ExpectedAccess& expected,
                                            const Sites& sites, int arch) {
  if (sites.empty()) return {Verdict::removed, "the compiler deleted it"};
  const Access& access = expected.access;
  for (const AccessSite* site : sites) {
    if (site->descriptor.kind == Descriptor::Kind::invalid) return {Verdict::invalid_hint, site->descriptor.fault};
  }
  for (const AccessSite* site : sites) {
    if (site->conditions == 0) continue;
    const char* cause = (site->conditions & from_memory) != 0 ? "a loaded value" : "a pointer or a flag";
    return {Verdict::guarded, formatted("it stands behind a test of {}, which can skip it", cause)};
  }
  // A bulk copy's size is in a register, so only the counters and the checksum can tell it.
  const int bytes = access.does().moves_data() && !access.does().uses_tma() ? access.type.bytes() : 0;
  const auto narrow = std::ranges::find_if(sites, [&](auto* site) { return site->access.bytes < bytes; });
  if (narrow != sites.end())
    return {Verdict::narrowed, formatted("it moves {} of its {} bytes", (*narrow)->access.bytes, bytes)};
  if (std::ranges::any_of(sites, [&](auto* site) { return site->access.bytes > bytes; }))
    return {Verdict::merged, "it became part of a wider access"};
  if (auto counts = judge_counts(expected.count_by_depth, sites); counts.first != Verdict::ok) return counts;
  SassForm wanted = sass_form(access, arch);
  wanted.beside = "";
  for (const AccessSite* site : sites) {
    if (site->descriptor.kind == Descriptor::Kind::unknown || site->descriptor.kind == Descriptor::Kind::zero)
      return {Verdict::unchecked, "its descriptor cannot be followed to a createpolicy or to the driver's own"};
    if (const std::string fence = missing_fence(function, *site, access.policy); !fence.empty())
      return {Verdict::modifier_lost, formatted("it has no {}, which its ordering calls for", fence)};
    const SassForm found = form_of(function, *site);
    if (found == wanted) continue;
    return {Verdict::modifier_lost,
            formatted("it became {}{}, where its modifiers call for {}", function.code[site->index].mnemonic,
                      found.hint ? " with " + found.hint->text() : "", wanted.text())};
  }
  return {Verdict::ok, ""};
}

AccessAudit audit_access(const SassFunction& function, const ExpectedAccess& expected, const Sites& sites, int arch) {
  std::vector<std::string> mnemonics;
  for (const AccessSite* site : sites) {
    const std::string& mnemonic = function.code[site->index].mnemonic;
    if (!contains(mnemonics, mnemonic)) mnemonics.push_back(mnemonic);
  }
  auto [verdict, reason] = judge_sites(function, expected, sites, arch);
  const Policy& policy = expected.access.policy;
  if (verdict == Verdict::ok && policy.releases()) mnemonics.insert(mnemonics.begin(), "MEMBAR");
  if (verdict == Verdict::ok && policy.empties_l1()) mnemonics.emplace_back("CCTL.IVALL");
  const std::optional<Hint> hint = sites.empty() ? std::nullopt : form_of(function, *sites.front()).hint;
  return {.ptx = ptx_instruction(expected.access),
          .sass = joined(mnemonics, " "),
          .verdict = verdict,
          .reason = std::move(reason),
          .in_flight = loads_in_flight(function, sites),
          .hint = hint ? hint->text() : ""};
}

// The counters would see more than the planned accesses.
void check_for_unplanned_traffic(const SassFunction& function, const std::vector<AccessSite>& sites,
                                 const ExpectedKernel& expected) {
  const bool acquires = std::ranges::any_of(expected.accesses,
                                            [](const ExpectedAccess& each) { return each.access.policy.empties_l1(); });
  for (const Instruction& instruction : function.code) {
    if (instruction.opcode == "LDL" || instruction.opcode == "STL")
      throw Unauditable("the kernel spills registers, which adds traffic of its own; lower in_flight or threads");
    if (instruction.mnemonic == "CCTL.IVALL" && !acquires) throw Unauditable("the kernel empties L1 on its way");
  }
  for (const AccessSite& site : sites) {
    if (site.does().reads_l2() && (site.address & any_stream) == 0)
      throw Unauditable("the kernel has a load that belongs to no stream");
  }
}

// The sites, and whether the stream of any rests on a guess. A stream that sits out steps has its addresses worked out
// under predicates, in registers that may have held another stream's. Then the latest write is taken to hold.
std::pair<std::vector<AccessSite>, bool> trace_streams(const SassFunction& function, const ExpectedKernel& expected) {
  TraceOptions options{.further =
                           transformed(expected.accesses, [](const ExpectedAccess& each) { return each.access.op; })};
  std::erase_if(options.further, is_basic);
  const auto trace = [&] {
    return trace_accesses(
        function, function.parameter_base.value(),
        [&](std::size_t offset) { return argument_origins(expected, offset); }, options);
  };
  const auto is_mixed = [](const AccessSite& site) { return std::popcount(site.address & any_stream) > 1; };
  std::vector<AccessSite> sites = trace();
  if (!expected.extended || std::ranges::none_of(sites, is_mixed)) return {sites, false};
  options.latest_write_holds = true;
  const std::vector<AccessSite> guesses = trace();
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (is_mixed(sites[i])) sites[i].address = guesses.at(i).address;
  }
  return {sites, true};
}

}  // namespace

KernelAudit audit_kernel(const SassFunction& function, const ExpectedKernel& expected, int arch) try {
  if (arch < oldest_audited_arch) throw Unauditable(formatted("the audit knows sm_{} and later", oldest_audited_arch));
  if (std::ssize(expected.accesses) > std::popcount(any_stream)) throw Unauditable("the kernel has too many streams");
  if (function.code.empty()) throw Unauditable("nvdisasm's output holds no code for the kernel");
  if (!function.parameter_base) throw Unauditable("the listing does not say where the kernel's arguments are");
  const auto [sites, is_guess] = trace_streams(function, expected);
  std::vector<Sites> by_stream(expected.accesses.size());
  for (const AccessSite& site : sites) {
    const Origins streams = site.address & any_stream;
    if (std::popcount(streams) > 1)
      throw Unauditable(formatted("the address of instruction {} ({}) cannot be traced to one stream", site.index + 1,
                                  function.code[site.index].mnemonic));
    if (streams == 0) continue;
    if (expected.timed && site.does().loads() && !is_timed(function, site))
      throw Unauditable("the compiler moved a load out from between its two readings of the clock");
    const auto stream = static_cast<std::size_t>(std::countr_zero(streams));
    if (site.access.op == expected.accesses[stream].access.op) by_stream[stream].push_back(&site);
  }

  check_for_unplanned_traffic(function, sites, expected);
  KernelAudit audit{.verdict = Verdict::ok};
  for (std::size_t i = 0; i < by_stream.size(); ++i) {
    const AccessAudit& access =
        audit.accesses.emplace_back(audit_access(function, expected.accesses[i], by_stream[i], arch));
    if (access.verdict <= audit.verdict) continue;
    audit.verdict = access.verdict;
    audit.reason = formatted("{}: {}", access.ptx, access.reason);
  }
  // A wrong guess leaves one stream with too few instructions, so it cannot pass. Nor may it fail the kernel.
  if (is_guess && audit.verdict > Verdict::modifier_lost)
    throw Unauditable("its addresses cannot be traced to one stream each");
  return audit;
} catch (const Unauditable& error) {
  return unchecked_audit(expected, error.what());
}

KernelAudit unchecked_audit(const ExpectedKernel& expected, const std::string& reason) {
  KernelAudit audit{.reason = reason};
  for (const ExpectedAccess& access : expected.accesses)
    audit.accesses.push_back({.ptx = ptx_instruction(access.access), .reason = reason});
  return audit;
}

}  // namespace cacheprobe::code
