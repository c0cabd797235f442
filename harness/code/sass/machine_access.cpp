#include "code/sass/machine_access.h"

#include <mutex>

#include "code/sass/address_bases.h"
#include "code/sass/branches.h"
#include "code/sass/data_flow.h"
#include "core/support/memo.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

// The policies that compile to each opcode with its modifiers.
using Spellings = std::map<std::pair<std::string, std::set<std::string>>, std::vector<Policy>>;

// The policy table, read backwards. The shortest come first, and of those the cache operators, which people know best.
Spellings spellings_for(int arch) {
  std::vector<Policy> policies = all_combinations();
  std::erase_if(policies, [](const Policy& policy) { return !clash_in(policy).empty(); });
  const auto rank = [](const Policy& p) { return std::pair(p.modifiers.size(), p.in(Slot::ordering) != nullptr); };
  std::ranges::stable_sort(policies, {}, rank);
  Spellings spellings;
  for (const Policy& policy : policies) {
    for (const Operation& does : operations) {
      const Op op = named<Op>(does.name).value();
      for (const Addressing addressing : {Addressing::global, Addressing::generic}) {
        const Access access{.op = op, .addressing = addressing, .policy = policy, .type = {"v4.u32", 4, 4}};
        const auto fits = [&](const Modifier* row) { return contains(row->ops, op) && arch >= row->least_arch; };
        if (!std::ranges::all_of(policy.modifiers, fits) || hint_of(access)) continue;
        if (!broken_rule(access).empty() || (!does.moves_data() && addressing == Addressing::generic)) continue;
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
  const std::scoped_lock lock(mutex);
  const Spellings& spellings = remembered(by_arch, arch, [&] { return spellings_for(arch); });
  return find_mapped(spellings, {form.opcode, form.modifiers});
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

// A CCTL that invalidates does not, nor does a bulk copy within shared memory.
bool moves_global_data(const Instruction& instruction) {
  const auto is_about_a_line = [](const std::string& word) { return word.starts_with("PF") || word.ends_with("ML2"); };
  if (instruction.opcode == "CCTL" || instruction.opcode == "CCTLL")
    return std::ranges::any_of(instruction.modifiers, is_about_a_line);
  return !instruction.mnemonic.starts_with("UBLKCP.S.S") && !instruction.mnemonic.starts_with("UBLKRED.S.S");
}

void add_policy(MachineAccess& access, const Instruction& instruction, const MemoryAccess& decoded, int arch) {
  static const std::map<std::string, const char*> upkeep{{"RML2", "discard.global.L2"},
                                                         {"DML2", "applypriority.global.L2"}};
  // These mark a zero fill, and Turing's accesses that are uniform, private or operands of a matrix instruction.
  static const std::set<std::string> no_policies{"ZFILL", "U", "PRIVATE"};
  access.form.opcode = instruction.opcode;
  for (const std::string& word : decoded.policy) {
    // An access to a device's register is ordered as a strong one is.
    if (!no_policies.contains(word)) access.form.modifiers.insert(word == "MMIO" ? "STRONG" : word);
    if (!upkeep.contains(word)) continue;
    access.audit.ptx = upkeep.at(word);
    static const std::vector<Policy> only_default(1);
    access.audit.facts->op = "discard";
    access.policies = &only_default;
    return;
  }
  // On 256 bits, an L2 priority is written on the access itself.
  for (const auto& [word, priority] : {std::pair("EFL2", "L2::evict_first"), std::pair("ELL2", "L2::evict_last")}) {
    if (access.form.modifiers.erase(word) > 0) access.form.hint = Hint{priority};
  }
  access.policies = policies_of(access.form, arch);
  if (access.policies != nullptr) return name_policy(access, *access.policies);
  access.audit.verdict = Verdict::unchecked;
  access.audit.reason = formatted("no policy is known to compile to {}", instruction.mnemonic);
}

MachineAccess access_of(const Instruction& instruction, const MemoryAccess& decoded, const Descriptor& descriptor,
                        int arch) {
  MachineAccess access{
      .audit = {.ptx = std::string(decoded.ptx), .sass = instruction.mnemonic, .verdict = Verdict::ok}};
  if (descriptor.kind == Descriptor::Kind::hint) access.form.hint = descriptor.hint;
  AccessFacts& facts = access.audit.facts.emplace(AccessFacts{
      .op = std::string(decoded.kind), .space = std::string(decoded.space), .bytes = decoded.bytes, .count = 1});
  if (facts.op == "unknown") {
    access.audit.verdict = Verdict::unchecked;
    access.audit.reason = instruction.opcode + " is an unknown instruction";
    return access;
  }
  if (facts.space != "generic" && facts.op != "texture") access.audit.ptx += "." + facts.space;
  if (decoded.op) add_policy(access, instruction, decoded, arch);
  if (facts.op == "atomic") add_scope(facts, instruction, arch);
  if (access.form.hint) {
    facts.modifiers.push_back(access.form.hint->priority);
    access.audit.hint = access.form.hint->text();
    access.audit.ptx += ".L2::cache_hint";
  }
  if (facts.bytes > 0) access.audit.ptx += formatted(".b{}", 8 * facts.bytes);
  return access;
}

// Where a kernel's arguments start in constant bank 0. The driver's descriptor lies before them.
std::size_t arguments_offset(int arch) { return arch >= 100 ? 0x380 : (arch >= 90 ? 0x210 : 0x160); }

// A descriptor that is set under another predicate, or that comes in as an argument, counts as unknown.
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
  return std::ranges::any_of(accesses, [&](const MachineAccess& access) {
    const AccessFacts& facts = *access.audit.facts;
    if (facts.space == "local" || facts.library) return false;
    std::set<std::string>& seen = policies[{facts.op, facts.argument}];
    seen.insert(facts.policy + access.audit.hint);
    return seen.size() > 1;
  });
}

// Notes which of the first 31 parameters went into each address. Code that cannot be traced gets no such note.
void add_address_inputs(std::vector<MachineAccess>& accesses, const SassFunction& function,
                        const cuda::ParameterLayout& parameters) try {
  const auto parameter_at = [&](std::size_t offset) {
    const std::vector<std::size_t>& starts = parameters.offsets;
    const auto following = std::upper_bound(starts.begin(), starts.end(), offset) - starts.begin();
    return following >= 1 && following <= 31 ? Origins{1} << (following - 1) : 0;
  };
  std::map<std::size_t, Origins> inputs;
  for (const AccessSite& site : trace_accesses(function, parameters.start, parameter_at))
    inputs[site.index] = site.address & ~from_memory;
  for (MachineAccess& access : accesses) access.audit.facts->inputs = inputs[access.index];
} catch (const Unauditable&) {
  return;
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

void MachineAccess::take_modifiers_of(const Instruction& instruction, int arch) {
  const Descriptor descriptor{.kind = form.hint ? Descriptor::Kind::hint : Descriptor::Kind::plain,
                              .hint = form.hint.value_or(Hint())};
  const MachineAccess other = access_of(instruction, memory_access(instruction).value(), descriptor, arch);
  form = other.form;
  policies = other.policies;
  audit.ptx = other.audit.ptx;
  audit.sass = other.audit.sass;
  audit.facts->policy = other.audit.facts->policy;
  audit.facts->modifiers = other.audit.facts->modifiers;
  if (other.audit.verdict > audit.verdict)
    std::tie(audit.verdict, audit.reason) = std::tie(other.audit.verdict, other.audit.reason);
}

std::vector<MachineAccess> machine_accesses(const SassFunction& function, const cuda::CubinFacts& cubin,
                                            const std::string& name) {
  std::map<std::size_t, Descriptor> descriptors;
  if (!has_only_drivers_descriptors(function, arguments_offset(cubin.arch))) descriptors = trace_descriptors(function);
  const std::map<std::size_t, AddressBase> bases = sass_address_bases(function, cubin, name);
  std::map<std::size_t, std::string> routines = subroutines_in(function);
  routines.emplace(0, name);
  std::vector<MachineAccess> accesses;
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    const BasicBlock& block = function.flow.block_at(i);
    const std::optional<MemoryAccess> decoded = memory_access(instruction);
    if (!decoded || !block.reachable || instruction.never_executes() || !moves_global_data(instruction)) continue;
    const Descriptor descriptor = certain_descriptor(descriptors[i], cubin.arch);
    MachineAccess& access = accesses.emplace_back(access_of(instruction, *decoded, descriptor, cubin.arch));
    add_descriptor(access, descriptor);
    access.loop_depth = block.loop_depth;
    access.index = i;

    AccessFacts& facts = *access.audit.facts;
    facts.in_loop = block.loop_depth > 0;
    facts.guarded = block.avoidable || !instruction.guard.empty();
    facts.source = function.places.at(instruction.place).text();
    facts.library = is_library_function(std::prev(routines.upper_bound(i))->second);
    if (bases.contains(i)) access.set_base(bases.at(i));
  }
  if (cubin.parameters.contains(name) && has_a_pointer_with_two_policies(accesses))
    add_address_inputs(accesses, function, cubin.parameters.at(name));
  return accesses;
}

}  // namespace cacheprobe::code
