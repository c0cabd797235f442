#include "code/sass/machine_access.h"

#include <mutex>

#include "code/sass/data_flow.h"
#include "code/sass/flow.h"
#include "code/sass/hints.h"
#include "code/sass/operands.h"
#include "code/sass/sass_bases.h"
#include "core/support/memo.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

struct OpcodeKind {
  const char* op;
  const char* space;
  const char* ptx;
};

const std::map<std::string, OpcodeKind>& memory_opcodes() {
  static const std::map<std::string, OpcodeKind> kinds = [] {
    std::map<std::string, OpcodeKind> all{{"LDG", {"load", "global", "ld"}},
                                          {"LD", {"load", "generic", "ld"}},
                                          {"LDL", {"load", "local", "ld"}},
                                          {"STG", {"store", "global", "st"}},
                                          {"ST", {"store", "generic", "st"}},
                                          {"STL", {"store", "local", "st"}},
                                          {"LDGSTS", {"cp.async", "global", "cp.async"}},
                                          {"CCTL", {"prefetch", "global", "prefetch"}},
                                          {"CCTLL", {"prefetch", "local", "prefetch"}},
                                          {"ATOMG", {"atomic", "global", "atom"}},
                                          {"ATOM", {"atomic", "generic", "atom"}},
                                          {"RED", {"atomic", "global", "red"}},
                                          {"REDG", {"atomic", "global", "red"}},
                                          {"LDGMC", {"atomic", "global", "multimem.ld_reduce"}},
                                          {"UBLKCP", {"bulk", "global", "cp.async.bulk"}},
                                          {"UBLKRED", {"bulk", "global", "cp.reduce.async.bulk"}},
                                          {"UBLKPF", {"prefetch", "global", "cp.async.bulk.prefetch"}},
                                          {"UTMALDG", {"bulk", "global", "cp.async.bulk.tensor"}},
                                          {"UTMASTG", {"bulk", "global", "cp.async.bulk.tensor"}},
                                          {"UTMAREDG", {"bulk", "global", "cp.reduce.async.bulk.tensor"}},
                                          {"UTMAPF", {"prefetch", "global", "cp.async.bulk.prefetch.tensor"}},
                                          {"SULD", {"texture", "global", "suld"}},
                                          {"SUST", {"texture", "global", "sust"}},
                                          {"SURED", {"texture", "global", "sured"}},
                                          {"SUATOM", {"texture", "global", "sured"}}};
    for (const char* name : {"TEX", "TEXS", "TLD", "TLDS", "TLD4", "TLD4S", "TXD"})
      all[name] = {"texture", "global", "tex"};
    return all;
  }();
  return kinds;
}

// Whether it has an address, and is not known to be about shared, constant or tensor memory or about a descriptor.
bool may_reach_memory(const Instruction& instruction) {
  static const std::set<std::string> others{"LDS",      "STS",      "LDSM",           "STSM",  "ATOMS", "SYNCS", "STAS",
                                            "REDAS",    "ARRIVES",  "QSPC",           "LDTM",  "STTM",  "LDT",   "STT",
                                            "UMEMSETS", "UTMACCTL", "UGETNEXTWORKID", "LDSLK", "STSCUL"};
  const auto is_address = [](const std::string& operand) {
    return operand.starts_with('[') || operand.starts_with("desc[");
  };
  return std::any_of(instruction.operands.begin(), instruction.operands.end(), is_address) &&
         !others.contains(instruction.opcode) && !instruction.opcode.starts_with("UTC");
}

using Spellings = std::map<std::pair<std::string, std::set<std::string>>, std::vector<Policy>>;

// The policy table, read backwards. The shortest come first, and of those the cache operators, which people know best.
Spellings spellings_for(int arch) {
  std::vector<Policy> policies = all_combinations();
  std::erase_if(policies, [](const Policy& policy) { return !clash_in(policy).empty(); });
  std::stable_partition(policies.begin(), policies.end(),
                        [](const Policy& p) { return p.in(Slot::ordering) == nullptr; });
  std::stable_sort(policies.begin(), policies.end(),
                   [](const Policy& a, const Policy& b) { return a.modifiers.size() < b.modifiers.size(); });
  Spellings spellings;
  for (const Policy& policy : policies) {
    for (const Op op : {Op::load, Op::store, Op::prefetch, Op::cp_async}) {
      for (const Addressing addressing : {Addressing::global, Addressing::generic}) {
        const Access access{op, addressing, policy, {"v4.u32", 4, 4}};
        const auto fits = [&](const Modifier* row) { return contains(row->ops, op) && arch >= row->least_arch; };
        if (!std::all_of(policy.modifiers.begin(), policy.modifiers.end(), fits) || hint_of(access)) continue;
        if (!broken_rule(access).empty() || (op == Op::prefetch && addressing == Addressing::generic)) continue;
        const SassForm form = sass_form(access, arch);
        spellings[{form.opcode, form.modifiers}].push_back(policy);
      }
    }
  }
  return spellings;
}

const std::vector<Policy>* policies_of(const SassForm& form, int arch) {
  static std::mutex mutex;
  static std::map<int, Spellings> by_arch;
  const std::lock_guard lock(mutex);
  const Spellings& spellings = remembered(by_arch, arch, [&] { return spellings_for(arch); });
  const auto found = spellings.find({form.opcode, form.modifiers});
  return found != spellings.end() ? &found->second : nullptr;
}

int bytes_of(const Instruction& instruction) {
  static const std::map<std::string, int> widths{{"U8", 1},    {"S8", 1},     {"U16", 2},    {"S16", 2},
                                                 {"64", 8},    {"S64", 8},    {"U64", 8},    {"F64", 8},
                                                 {"128", 16},  {"256", 32},   {"F32x2", 8},  {"F32x4", 16},
                                                 {"F16x4", 8}, {"BF16x4", 8}, {"F16x8", 16}, {"BF16x8", 16}};
  for (const std::string& modifier : instruction.modifiers) {
    if (const auto width = widths.find(modifier); width != widths.end()) return width->second;
  }
  return 4;
}

void name_policy(MachineAccess& access, const std::vector<Policy>& policies) {
  AccessFacts& facts = *access.audit.facts;
  std::vector<std::string> shortest;
  for (const Policy& policy : policies) {
    if (policy.modifiers.size() == policies.front().modifiers.size() && shortest.size() < 2 &&
        !policy.has("relaxed.cluster"))
      shortest.push_back(policy.name());
    if (policy.modifiers.empty() && !access.form.hint) facts.modifiers.emplace_back("default");
    for (const Modifier* row : policy.modifiers) {
      // `ca.nc` compiles to what `nc` does, which makes no `ca` load of an `nc` load.
      if (!policy.has(row->implied_by) && !contains(facts.modifiers, row->name)) facts.modifiers.push_back(row->name);
    }
  }
  facts.policy = joined(shortest, " or ");
  if (shortest.front() != "default") access.audit.ptx += "." + shortest.front();
}

// An atomic has a scope and no other policy. It looks the same whatever its ordering.
void add_scope(AccessFacts& facts, const Instruction& instruction, int arch) {
  for (const Modifier& row : policy_table()) {
    if (!row.name.starts_with("relaxed.") || arch < row.least_arch) continue;
    if (instruction.mnemonic.find(row.sass(arch, Op::load)) != std::string::npos) facts.modifiers.push_back(row.name);
  }
}

// Not a CCTL that invalidates, nor a bulk copy within shared memory.
bool moves_global_data(const Instruction& instruction) {
  const auto is_about_a_line = [](const std::string& word) { return word.starts_with("PF") || word.ends_with("ML2"); };
  if (instruction.opcode.starts_with("CCTL"))
    return std::any_of(instruction.modifiers.begin(), instruction.modifiers.end(), is_about_a_line);
  return !instruction.mnemonic.starts_with("UBLKCP.S.S") && !instruction.mnemonic.starts_with("UBLKRED.S.S");
}

// Loads, stores, prefetches and copies are what the policy table knows.
void add_policy(MachineAccess& access, const Instruction& instruction, int arch) {
  static const std::map<std::string, const char*> upkeep{{"RML2", "discard.global.L2"},
                                                         {"DML2", "applypriority.global.L2"}};
  // Zero fill; Turing's access that is uniform, private or an operand of a matrix instruction.
  static const std::set<std::string> no_policies{"ZFILL", "U", "PRIVATE"};
  const std::optional<MemoryAccess> known = memory_access(instruction);
  if (!known) return;
  access.form.opcode = instruction.opcode;
  for (const std::string& word : known->policy) {
    // An access to a device's register is ordered as a strong one is.
    if (!no_policies.contains(word)) access.form.modifiers.insert(word == "MMIO" ? "STRONG" : word);
    if (!upkeep.contains(word)) continue;
    access.audit.ptx = upkeep.at(word);
    access.audit.facts->op = "discard";
    return;
  }
  // On 256 bits, an L2 priority is written on the access itself.
  for (const auto& [word, priority] : {std::pair("EFL2", "L2::evict_first"), std::pair("ELL2", "L2::evict_last")}) {
    if (access.form.modifiers.erase(word) > 0) access.form.hint = Hint{priority};
  }
  if (const std::vector<Policy>* policies = policies_of(access.form, arch)) return name_policy(access, *policies);
  access.audit.verdict = Verdict::unchecked;
  access.audit.reason = formatted("no policy is known to compile to {}", instruction.mnemonic);
}

std::optional<MachineAccess> access_of(const Instruction& instruction, const std::optional<Hint>& hint, int arch) {
  const auto kind = memory_opcodes().find(instruction.opcode);
  MachineAccess access{{"", instruction.mnemonic, Verdict::ok, ""}, {"", {}, hint}};
  if (kind == memory_opcodes().end()) {
    if (!may_reach_memory(instruction)) return std::nullopt;
    access.audit = {"?", instruction.mnemonic, Verdict::unchecked, instruction.opcode + " is an unknown instruction"};
    access.audit.facts = {"unknown", "global"};
    return access;
  }
  if (!moves_global_data(instruction)) return std::nullopt;

  const auto [op, space, ptx] = kind->second;
  const bool has_width = contains(std::array<std::string_view, 4>{"load", "store", "cp.async", "atomic"}, op);
  AccessFacts& facts = access.audit.facts.emplace(AccessFacts{op, space, has_width ? bytes_of(instruction) : 0});
  access.audit.ptx = facts.space == "generic" || facts.op == "texture" ? ptx : formatted("{}.{}", ptx, space);
  add_policy(access, instruction, arch);
  if (facts.op == "atomic") add_scope(facts, instruction, arch);
  if (access.form.hint) {
    facts.modifiers.push_back(access.form.hint->priority);
    access.audit.hint = access.form.hint->text();
    access.audit.ptx += ".L2::cache_hint";
  }
  if (has_width) access.audit.ptx += formatted(".b{}", 8 * facts.bytes);
  return access;
}

// The driver's descriptor lies before them.
std::size_t arguments_offset(int arch) { return arch >= 100 ? 0x380 : (arch >= 90 ? 0x210 : 0x160); }

// By descriptor: the instructions that load the driver's into it. None if any is written in some other way.
std::optional<std::multimap<Register, std::size_t>> descriptor_loads(const SassFunction& function, int arch) {
  std::set<Register> named;
  for (const Instruction& instruction : function.code) {
    if (const std::optional<Register> name = descriptor_register(instruction)) named.insert(*name);
  }
  std::multimap<Register, std::size_t> loads;
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    const auto is_uniform = [](const std::string& operand) { return operand.starts_with("UR"); };
    if (std::none_of(instruction.operands.begin(), instruction.operands.end(), is_uniform)) continue;
    for (const Write& write : writes_of(instruction)) {
      const Register lower = write.target - 1;
      if (!named.contains(lower)) continue;
      const bool only_loads = instruction.opcode == "ULDC" || instruction.opcode == "LDCU";
      const std::size_t offset = bank_offset(instruction.operands.back()).value_or(SIZE_MAX);
      if (!only_loads || offset >= arguments_offset(arch) || lower % 2 != 0) return std::nullopt;
      loads.emplace(lower, i);
    }
  }
  return loads;
}

// Following constants through every register is slow, and needless where each descriptor is only ever the driver's,
// and is loaded on every way to its use.
bool has_only_drivers_descriptors(const SassFunction& function, const Flow& flow, int arch) {
  const auto loads = descriptor_loads(function, arch);
  for (std::size_t i = 0; loads && i < function.code.size(); ++i) {
    const std::optional<Register> name = descriptor_register(function.code[i]);
    if (!name || !flow.positions[i].reachable) continue;
    const auto [first, last] = loads->equal_range(*name);
    if (std::none_of(first, last, [&](const auto& load) { return flow.always_precedes(load.second, i); })) return false;
  }
  return loads.has_value();
}

// What is left of a descriptor once all that may be some other one counts as unknown.
Descriptor certain_descriptor(Descriptor descriptor, int arch) {
  if (descriptor.conditional || descriptor.bank_offset >= arguments_offset(arch))
    return {.kind = Descriptor::Kind::unknown};
  // CUTLASS's EVICT_NORMAL has every field 0. Its fraction says nothing, as both parts get the normal priority.
  if (descriptor.hint == Hint{"L2::evict_unchanged", 1}) descriptor.hint = {"L2::evict_normal"};
  return descriptor;
}

void add_descriptor(MachineAccess& access, const Descriptor& descriptor) {
  access.has_drivers_descriptor = descriptor.kind == Descriptor::Kind::plain;
  if (descriptor.kind == Descriptor::Kind::unknown) access.mark_unknown_hint(true);
  if (descriptor.kind == Descriptor::Kind::zero) access.audit.hint = zero_hint;
  if (descriptor.kind != Descriptor::Kind::invalid) return;
  access.mark_unknown_hint(true);
  access.audit.hint = "invalid hint";
  access.audit.verdict = Verdict::invalid_hint;
  access.audit.reason = descriptor.fault;
}

bool has_a_pointer_with_two_policies(const std::vector<MachineAccess>& accesses) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> policies;
  return std::any_of(accesses.begin(), accesses.end(), [&](const MachineAccess& access) {
    const AccessFacts& facts = *access.audit.facts;
    if (facts.space == "local" || facts.library) return false;
    std::set<std::string>& seen = policies[{facts.op, facts.argument}];
    seen.insert(facts.policy + access.audit.hint);
    return seen.size() > 1;
  });
}

// By the index of each access: a bit for each of the first 31 parameters that its address was computed from.
std::map<std::size_t, Origins> address_inputs(const SassFunction& function,
                                              const cuda::ParameterLayout& parameters) try {
  const auto parameter_at = [&](std::size_t offset) {
    const std::vector<std::size_t>& starts = parameters.offsets;
    const auto following = std::upper_bound(starts.begin(), starts.end(), offset) - starts.begin();
    return following >= 1 && following <= 31 ? Origins{1} << (following - 1) : 0;
  };
  std::map<std::size_t, Origins> inputs;
  for (const AccessSite& site : trace_accesses(function, parameters.start, parameter_at))
    inputs[site.index] = site.address & ~from_memory;
  return inputs;
} catch (const Unauditable&) {
  return {};
}

// The slow paths of the math library, and ptxas's own helpers, as for a division.
bool is_library_function(const std::string& label) {
  const std::string name = label.substr(label.rfind('$') + 1);
  return name.starts_with("__internal_") || name.starts_with("__cuda_") || name.starts_with("__cudart_");
}

}  // namespace

void MachineAccess::mark_unknown_hint(bool has_one) {
  if (!audit.hint.empty() && audit.hint != unknown_hint) return;
  std::erase(audit.facts->modifiers, unknown_hint);
  if (has_one) audit.facts->modifiers.emplace_back(unknown_hint);
  audit.hint = has_one ? unknown_hint : "";
}

void MachineAccess::set_base(const AddressBase& base) {
  if (audit.facts->space == "local") return;
  audit.facts->argument = base.argument;
  audit.facts->library = audit.facts->library || base.library;
  audit.array = base.array;
}

std::vector<MachineAccess> machine_accesses(const SassFunction& function, const cuda::CubinFacts& cubin,
                                            const std::string& name) {
  const Flow flow = survey_flow(transfers_in(function));
  const auto descriptors = has_only_drivers_descriptors(function, flow, cubin.arch)
                               ? std::map<std::size_t, Descriptor>()
                               : trace_descriptors(function, flow.blocks);
  const std::map<std::size_t, AddressBase> bases = sass_address_bases(function, flow, cubin, name);
  std::map<std::size_t, std::string> routines = subroutines_in(function);
  routines.emplace(0, name);
  std::vector<MachineAccess> accesses;
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    const Position& position = flow.positions[i];
    if (!position.reachable || never_executes(instruction)) continue;
    const Descriptor descriptor =
        descriptors.contains(i) ? certain_descriptor(descriptors.at(i), cubin.arch) : Descriptor();
    const bool hinted = descriptor.kind == Descriptor::Kind::hint;
    std::optional<MachineAccess> access =
        access_of(instruction, hinted ? std::optional(descriptor.hint) : std::nullopt, cubin.arch);
    if (!access) continue;
    add_descriptor(*access, descriptor);

    const SourceLine& place = function.places.at(instruction.place);
    AccessFacts& facts = *access->audit.facts;
    facts.in_loop = position.loop_depth > 0;
    facts.guarded = position.avoidable || !instruction.guard.empty();
    facts.source = place.text();
    facts.count = 1;
    facts.library = is_library_function(std::prev(routines.upper_bound(i))->second);
    if (bases.contains(i)) access->set_base(bases.at(i));
    access->loop_depth = position.loop_depth;
    access->line = place.line;
    accesses.push_back(std::move(*access));
    indices.push_back(i);
  }
  if (cubin.parameters.contains(name) && has_a_pointer_with_two_policies(accesses)) {
    std::map<std::size_t, Origins> inputs = address_inputs(function, cubin.parameters.at(name));
    for (std::size_t k = 0; k < accesses.size(); ++k) accesses[k].audit.facts->inputs = inputs[indices[k]];
  }
  return accesses;
}

}  // namespace cacheprobe::code
