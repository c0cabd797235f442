#include "code/audit/intent.h"

#include <set>

#include "code/ptx/accesses.h"
#include "code/ptx/ptx_bases.h"
#include "code/sass/flow.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

struct Fate {
  AskedAccess asked;
  AddressBase base;
  std::vector<MachineAccess*> sites = {};

  [[nodiscard]] int bytes() const { return asked.access.type.bytes(); }
  [[nodiscard]] int widest() const {
    int most = 0;
    for (const MachineAccess* site : sites) most = std::max(most, site->audit.facts->bytes);
    return most;
  }
  [[nodiscard]] bool is_within_loops(int depth) const {
    return std::any_of(sites.begin(), sites.end(),
                       [&](const MachineAccess* site) { return site->loop_depth >= depth; });
  }
};

// How the instructions of another access could stand for this one.
enum class Kinship { none, wider, other_arm, probe };

Kinship kinship_of(const AskedAccess& asked, const Fate& other) {
  if (other.sites.empty() || other.asked.access.op != asked.access.op || &other.asked == &asked) return Kinship::none;
  const bool same_base = other.asked.base == asked.base;
  const long long distance = std::abs(other.asked.offset - asked.offset);
  if (same_base && distance == 0) {
    // No thread would have made both of the accesses in the two arms of an `if`.
    const bool in_turn = contains(asked.after, other.asked.block) || contains(other.asked.after, asked.block);
    return in_turn ? Kinship::probe : Kinship::other_arm;
  }
  const bool is_near = same_base ? distance < other.widest() : other.asked.block == asked.block;
  return other.widest() > other.bytes() && is_near ? Kinship::wider : Kinship::none;
}

// The compiler may add modifiers, as -dlcm does, and may find out that a generic address is global.
bool keeps_modifiers(const Access& asked, const MachineAccess& site, int arch) {
  if (asked.policy.modifiers.empty() || site.form.opcode.empty() || arch < 50) return true;
  const std::set<std::string> wanted = sass_form(asked, arch).modifiers;
  return std::all_of(wanted.begin(), wanted.end(), [&](const std::string& word) {
    return site.form.modifiers.contains(word) || (word == "SYS" && !wanted.contains("STRONG"));
  });
}

// By the number of each PTX instruction that has left some SASS: the most loops round that.
using Depths = std::map<std::size_t, int>;

Depths depths_in(const SassFunction& function) {
  const Flow flow = survey_flow(transfers_in(function));
  Depths depths;
  for (const SourceLine& place : function.places) depths.emplace(place.line, 0);
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    int& depth = depths.at(function.places.at(function.code[i].place).line);
    depth = std::max(depth, flow.positions[i].loop_depth);
  }
  return depths;
}

// Either upwards, or downwards where only its last value is used. A loop that is unrolled altogether is gone, and
// leaves several instructions or a wider one.
bool left_its_loop(const Fate& fate, const std::vector<Fate>& all, const Depths& depths) {
  const AskedAccess& asked = fate.asked;
  const auto stands_for_it = [&](const Fate& other) {
    return other.asked.loop_end == asked.loop_end && other.is_within_loops(asked.loop_depth) &&
           kinship_of(asked, other) != Kinship::none;
  };
  if (fate.is_within_loops(asked.loop_depth) || std::any_of(all.begin(), all.end(), stands_for_it)) return false;
  const auto end = asked.loop_end > 0 ? depths.find(asked.loop_end) : depths.end();
  if (end != depths.end() && end->second >= asked.loop_depth) return true;
  return fate.sites.size() == 1 && (asked.invariant || fate.widest() == fate.bytes());
}

std::pair<Verdict, std::string> judge_survivor(const Fate& fate, const std::vector<Fate>& all, const Depths& depths,
                                               int arch) {
  const AskedAccess& asked = fate.asked;
  if (!asked.is_deliberate()) return {Verdict::ok, ""};
  if (asked.access.loads() && fate.widest() < fate.bytes())
    return {Verdict::narrowed, formatted("it moves {} of its {} bytes{}", fate.widest(), fate.bytes(),
                                         fate.sites.size() > 1 ? " at a time" : "")};
  if (asked.access.loads() && left_its_loop(fate, all, depths)) {
    return {Verdict::hoisted,
            asked.invariant ? "it moved out of its loop" : "it moved out of its loop; is only its last value used?"};
  }
  for (const MachineAccess* site : fate.sites) {
    if (asked.has_cache_hint() && !asked.has_zero_policy && site->has_drivers_descriptor && !site->form.hint)
      return {Verdict::modifier_lost, formatted("it became {} with no cache hint", site->audit.sass)};
    if (keeps_modifiers(asked.access, *site, arch)) continue;
    return {Verdict::modifier_lost, formatted("it became {}, where its modifiers call for {}", site->audit.sass,
                                              sass_form(asked.access, arch).text())};
  }
  return {Verdict::ok, ""};
}

// Of an access that has no instruction of its own.
AccessAudit judge_absentee(const Fate& fate, const std::vector<Fate>& all) {
  const AskedAccess& asked = fate.asked;
  AccessAudit audit{asked.instruction->opcode, "", Verdict::removed,
                    asked.access.loads() ? "the compiler deleted it: its value is not used, or is known already"
                                         : "the compiler deleted it"};
  audit.facts = {.op = name_of(asked.access.op),
                 .space = name_of(asked.access.addressing),
                 .bytes = fate.bytes(),
                 .policy = asked.access.policy.name(),
                 .in_loop = asked.loop_depth > 0,
                 .source = asked.instruction->place.text(),
                 .argument = fate.base.argument,
                 .library = fate.base.library};
  audit.array = fate.base.array;
  const auto served_by = [&](const Fate& other) {
    AccessAudit served = audit;
    served.sass = other.sites.front()->audit.sass;
    served.verdict = Verdict::ok;
    served.reason.clear();
    return served;
  };
  const Fate* other_arm = nullptr;
  for (const Fate& other : all) {
    const Kinship kinship = kinship_of(asked, other);
    if (kinship == Kinship::wider) return served_by(other);
    if (kinship == Kinship::other_arm) other_arm = &other;
    if (kinship == Kinship::probe) {
      audit.verdict = Verdict::merged;
      audit.reason = "one instruction serves it and the access at " + other.asked.instruction->place.text();
    }
  }
  return other_arm != nullptr && audit.verdict != Verdict::merged ? served_by(*other_arm) : audit;
}

// Its own name, and that of each function which ptxas has put into it.
std::vector<std::string> functions_within(const PtxModule& module, const std::string& name, const Depths& lines) {
  std::vector<std::string> names;
  for (const auto& [other, code] : module.functions) {
    const auto first = code.empty() ? lines.end() : lines.lower_bound(code.front().number);
    if (other == name || (first != lines.end() && first->first <= code.back().number)) names.push_back(other);
  }
  return names;
}

using AccessesByLine = std::multimap<std::size_t, MachineAccess*>;

// Also gives each machine access of this function its place in the source, and the base that the PTX shows for it.
std::vector<Fate> fates_in(const PtxModule& module, const std::string& name, const AccessesByLine& by_line) {
  const std::vector<PtxInstruction>& code = module.functions.at(name);
  std::map<std::size_t, AddressBase> bases = ptx_address_bases(module, name);
  for (const PtxInstruction& instruction : code) {
    for (auto [site, end] = by_line.equal_range(instruction.number); site != end; ++site) {
      MachineAccess& access = *site->second;
      access.audit.facts->source = instruction.place.text();
      // The SASS has the last word, as it shows what a subroutine is given.
      const AddressBase& base = bases[instruction.number];
      const bool says_more = !base.argument.empty() || base.library || access.audit.array.empty();
      if (access.audit.facts->argument.empty() && says_more) access.set_base(base);
    }
  }
  std::vector<Fate> fates;
  for (const AskedAccess& asked : asked_accesses(code)) {
    Fate& fate = fates.emplace_back(Fate{.asked = asked, .base = bases[asked.instruction->number]});
    for (auto [site, end] = by_line.equal_range(asked.instruction->number); site != end; ++site) {
      const AccessFacts& facts = *site->second->audit.facts;
      if (facts.op == name_of(asked.access.op) && facts.space != "local") fate.sites.push_back(site->second);
    }
  }
  return fates;
}

// None where it is no loss that the access has no instruction.
std::optional<AccessAudit> row_of_absentee(const Fate& fate, const std::vector<Fate>& all, const Depths& lines) {
  // A generic address may have turned out to be in shared memory, or to be a variable in a register.
  const Access& access = fate.asked.access;
  const bool is_global = access.addressing == Addressing::global ||
                         (!access.policy.modifiers.empty() && !lines.contains(fate.asked.instruction->number));
  if (!is_global) return std::nullopt;
  AccessAudit audit = judge_absentee(fate, all);
  if (audit.verdict != Verdict::ok && !fate.asked.is_deliberate()) return std::nullopt;
  return audit;
}

}  // namespace

std::vector<AccessAudit> audit_intent(const PtxModule& module, const std::string& name, const SassFunction& function,
                                      const cuda::CubinFacts& cubin) {
  std::vector<MachineAccess> found = machine_accesses(function, cubin, name);
  AccessesByLine by_line;
  for (MachineAccess& access : found) {
    by_line.emplace(access.line, &access);
    access.audit.facts->source.clear();
  }
  const Depths lines = depths_in(function);

  std::vector<AccessAudit> absent;
  for (const std::string& part : functions_within(module, name, lines)) {
    const std::vector<Fate> fates = fates_in(module, part, by_line);
    for (const Fate& fate : fates) {
      if (fate.sites.empty()) {
        if (std::optional<AccessAudit> row = row_of_absentee(fate, fates, lines)) absent.push_back(std::move(*row));
        continue;
      }
      const auto [verdict, reason] = judge_survivor(fate, fates, lines, cubin.arch);
      for (MachineAccess* site : fate.sites) {
        AccessAudit& audit = site->audit;
        audit.ptx = fate.asked.instruction->opcode;
        if (fate.asked.has_zero_policy) audit.hint = zero_hint;
        site->mark_unknown_hint(fate.asked.has_cache_hint() && !site->has_drivers_descriptor);
        if (verdict > audit.verdict) std::tie(audit.verdict, audit.reason) = std::tie(verdict, reason);
      }
    }
  }

  std::vector<AccessAudit> audits;
  audits.reserve(found.size() + absent.size());
  for (MachineAccess& access : found) audits.push_back(std::move(access.audit));
  audits.insert(audits.end(), absent.begin(), absent.end());
  return audits;
}

}  // namespace cacheprobe::code
