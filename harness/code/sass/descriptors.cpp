#include "code/sass/descriptors.h"

#include <utility>

#include "code/sass/branches.h"
#include "core/support/decimal.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

// A guard is one number: twice its predicate register, plus 1 if it is negated.
using Guard = std::size_t;
constexpr Guard no_guard = 0;
constexpr Guard several_guards = 1;

Guard guard_of(const Instruction& instruction) {
  if (instruction.guard.empty()) return no_guard;
  const std::optional<Register> predicate = parse_register(instruction.guard);
  return predicate ? 2 * *predicate + (instruction.guard_negated ? 1 : 0) : several_guards;
}

Guard both_guards(Guard a, Guard b) { return a == no_guard || a == b ? b : (b == no_guard ? a : several_guards); }

// A register's word: a number, a word of constant bank 0 that is only passed on, or what was there before the kernel
// began. Absent where it is none of them.
struct Word {
  enum class Source { number, bank, unwritten };

  std::uint32_t number = 0;  // Or the offset in the bank.
  Source source = Source::number;
  Guard guard = no_guard;  // What it was set under.

  [[nodiscard]] bool is_like(const Word& other) const { return number == other.number && source == other.source; }
};
using Words = std::map<Register, Word>;

std::optional<Word> word_of(std::string_view operand, std::size_t part, const Words& words) {
  if (const std::optional<std::size_t> offset = bank_offset(operand))
    return Word{static_cast<std::uint32_t>(*offset + 4 * part), Word::Source::bank};
  if (operand.starts_with("0x") || operand.starts_with("-0x")) {
    const bool is_negative = operand.starts_with('-');
    const std::uint64_t size = leading_integer<std::uint64_t>(operand.substr(is_negative ? 1 : 0)).value_or(0);
    return Word{static_cast<std::uint32_t>((is_negative ? 0 - size : size) >> (32 * part))};
  }
  operand = operand.substr(0, operand.find('.'));
  if (operand == "RZ" || operand == "URZ" || operand == "SRZ") return Word{};
  const std::optional<Register> source = parse_register(operand);
  const auto found = source ? words.find(*source + part) : words.end();
  return found != words.end() ? std::optional(found->second) : std::nullopt;
}

std::uint32_t by_truth_table(std::uint32_t a, std::uint32_t b, std::uint32_t c, std::uint32_t table) {
  std::uint32_t result = 0;
  for (std::uint32_t row = 0; row < 8; ++row) {
    if ((table >> row & 1U) != 0)
      result |= ((row & 4U) != 0 ? a : ~a) & ((row & 2U) != 0 ? b : ~b) & ((row & 1U) != 0 ? c : ~c);
  }
  return result;
}

// Evaluates only the instructions that ptxas builds a policy from, or moves one with.
std::optional<Word> result_of(const Instruction& instruction, std::size_t part, const Words& words) {
  static const std::set<std::string_view> copies{"MOV", "UMOV", "R2UR", "CS2R", "LDC", "ULDC", "LDCU"};
  const std::vector<std::string>& operands = instruction.operands;
  const bool adds_to_zero = instruction.opcode == "IMAD" && operands.size() == 4 && operands[1] == "RZ";
  if (copies.contains(instruction.opcode) || adds_to_zero) return word_of(operands.back(), part, words);

  std::vector<std::uint32_t> in;
  for (std::size_t i = 1; i < operands.size() && !operands[i].ends_with("PT"); ++i) {
    const std::optional<Word> word = word_of(operands[i], 0, words);
    if (!word || word->source != Word::Source::number) return std::nullopt;
    in.push_back(word->number);
  }
  const std::string_view name =
      std::string_view(instruction.mnemonic).substr(instruction.opcode.starts_with('U') ? 1 : 0);
  if (name == "LOP3.LUT" && in.size() == 4) return Word{by_truth_table(in[0], in[1], in[2], in[3])};
  if (in.size() != 3) return std::nullopt;
  if (name == "IMAD.SHL.U32" || name == "IMAD.U32" || name == "IMAD") return Word{in[0] * in[1] + in[2]};
  if (in[1] >= 32) return std::nullopt;
  if (name == "SHF.L.U32") return Word{in[0] << in[1]};
  if (name == "SHF.R.U32") return Word{static_cast<std::uint32_t>((std::uint64_t{in[2]} << 32U | in[0]) >> in[1])};
  if (name == "SHF.R.U32.HI") return Word{in[2] >> in[1]};
  return std::nullopt;
}

Guard guard_of_write(const Instruction& instruction, const Write& write, const Word& result, const Words& words) {
  const auto before = words.find(write.target);
  const bool changes = before == words.end() || !before->second.is_like(result) || before->second.guard != no_guard;
  Guard guard = changes ? guard_of(instruction) : no_guard;
  for (const Register input : write.inputs.registers) {
    if (const auto word = words.find(input); word != words.end()) guard = both_guards(guard, word->second.guard);
  }
  return guard;
}

// A predicated write is taken to happen: ptxas sets up a predicated access's descriptor under its predicate.
void execute(const Instruction& instruction, Words& words) {
  const std::vector<Write> writes = writes_of(instruction);
  std::vector<std::optional<Word>> results;
  results.reserve(writes.size());
  for (const Write& write : writes) {
    const std::size_t part = write.target - writes.front().target;
    std::optional<Word>& result = results.emplace_back(part < 4 ? result_of(instruction, part, words) : std::nullopt);
    if (result) result->guard = guard_of_write(instruction, write, *result, words);
  }
  for (std::size_t i = 0; i < writes.size(); ++i) {
    words.erase(writes[i].target);
    if (results[i]) words.emplace(writes[i].target, *results[i]);
  }
  // A subroutine may write any register.
  if (is_call(instruction))
    std::erase_if(words, [](const auto& entry) { return entry.second.source == Word::Source::unwritten; });
}

// NVIDIA does not document a policy, but libcu++ builds one for cuda::access_property. Its upper word has the kind in
// bits 27 and 28: 2 for a fraction, 3 for a range, and 0 for none. A fraction has its priority in bits 25 and 26, and
// the sixteenths, less one, in bits 20 to 23; a test holds that to every priority and to many fractions.
Descriptor decoded_constant(std::uint32_t upper, const Word* lower) {
  constexpr std::array priorities{"L2::evict_unchanged", "L2::evict_first", "L2::evict_last", "L2::evict_normal"};
  if ((upper & ~0x06f00000U) == 0x10000000U) {
    return {.kind = Descriptor::Kind::hint,
            .hint = {priorities.at(upper >> 25U & 3U), static_cast<int>(upper >> 20U & 15U) + 1}};
  }
  if (lower == nullptr || lower->source != Word::Source::number) return {.kind = Descriptor::Kind::unknown};
  const std::uint64_t value = std::uint64_t{upper} << 32U | lower->number;
  if (value == 0) return {.kind = Descriptor::Kind::zero};
  const bool has_kind = (upper >> 28U & 1U) != 0;
  const bool has_fields = value << 4U != 0;  // Those below the kind, which mean nothing without one.
  const bool sets_reserved_bit = upper >> 31U != 0;
  if (!sets_reserved_bit && (has_kind || !has_fields)) return {.kind = Descriptor::Kind::unknown};
  return {.kind = Descriptor::Kind::invalid,
          .fault = formatted("the constant {} is no cache policy; make one with createpolicy",
                             value < 10 ? std::to_string(value) : formatted("{:#x}", value))};
}

Descriptor descriptor_in(Register name, const Words& words, Guard of_access) {
  const Word* lower = find_mapped(words, name);
  const Word* upper = find_mapped(words, name + 1);
  const auto is_unwritten = [](const Word* part) {
    return part != nullptr && part->source == Word::Source::unwritten && part->guard == no_guard;
  };
  const bool is_half_a_copy = upper != nullptr && upper->source == Word::Source::bank && is_unwritten(lower);
  // A pair of registers starts at an even one, so nothing can write a descriptor to any other.
  if (name % 2 != 0 || is_unwritten(upper) || is_half_a_copy) {
    return {.kind = Descriptor::Kind::invalid,
            .fault = formatted("it reads its cache policy from desc[UR{}], which nothing writes, and such code can "
                               "stop with an illegal instruction. If the source sets the policy, ptxas has dropped "
                               "it; take out the hint, or try another version of ptxas",
                               name % 256)};
  }
  if (upper == nullptr || upper->source == Word::Source::unwritten) return {.kind = Descriptor::Kind::unknown};
  Descriptor descriptor = upper->source == Word::Source::bank ? Descriptor{.bank_offset = upper->number}
                                                              : decoded_constant(upper->number, lower);
  descriptor.conditional = upper->guard != no_guard && (upper->guard != of_access || of_access == several_guards);
  return descriptor;
}

// The lower of the two registers that an access names in desc[], if any.
std::optional<Register> descriptor_register(const Instruction& instruction) {
  constexpr std::string_view opening = "desc[";
  for (const std::string& operand : instruction.operands) {
    if (operand.starts_with(opening))
      return parse_register(operand.substr(opening.size(), operand.find(']') - opening.size()));
  }
  return std::nullopt;
}

// The registers that a descriptor can come from start unwritten. A function that is no kernel may be given one by its
// caller.
Words words_at_entry(const SassFunction& function) {
  Words words;
  if (!function.is_kernel) return words;
  const Word unwritten{.source = Word::Source::unwritten};
  for (const Instruction& instruction : function.code) {
    if (const std::optional<Register> name = descriptor_register(instruction))
      words[*name] = words[*name + 1] = unwritten;
    if (instruction.opcode != "R2UR" || instruction.operands.empty()) continue;
    if (const auto source = parse_register(bare_operand(instruction.operands.back()))) words[*source] = unwritten;
  }
  return words;
}

// Keeps what all the paths into a block agree on. Returns whether that has changed.
bool keep_common_words(Words& entry, const Words& incoming) {
  const auto differs = [&](const auto& known) {
    const Word* other = find_mapped(incoming, known.first);
    return other == nullptr || !other->is_like(known.second);
  };
  bool changed = std::erase_if(entry, differs) > 0;
  for (auto& [name, word] : entry) {
    const Guard guard = both_guards(word.guard, incoming.at(name).guard);
    changed = std::exchange(word.guard, guard) != guard || changed;
  }
  return changed;
}

// The instructions that load the driver's descriptor, by register. None if a descriptor is written in any other way.
std::optional<std::multimap<Register, std::size_t>> descriptor_loads(const SassFunction& function,
                                                                     std::size_t arguments_offset) {
  std::set<Register> named;
  for (const Instruction& instruction : function.code) {
    if (const std::optional<Register> name = descriptor_register(instruction)) named.insert(*name);
  }
  std::multimap<Register, std::size_t> loads;
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    const auto is_uniform = [](const std::string& operand) { return operand.starts_with("UR"); };
    if (std::ranges::none_of(instruction.operands, is_uniform)) continue;
    for (const Write& write : writes_of(instruction)) {
      const Register lower = write.target - 1;
      if (!named.contains(lower)) continue;
      const bool only_loads = instruction.opcode == "ULDC" || instruction.opcode == "LDCU";
      const std::size_t offset = bank_offset(instruction.operands.back()).value_or(SIZE_MAX);
      if (!only_loads || offset >= arguments_offset || lower % 2 != 0) return std::nullopt;
      loads.emplace(lower, i);
    }
  }
  return loads;
}

}  // namespace

std::map<std::size_t, Descriptor> trace_descriptors(const SassFunction& function) {
  const Graph graph = function.flow.with_calls();
  std::map<std::size_t, Descriptor> descriptors;
  const auto visit = [&](std::size_t b, Words words, const auto& pass_on) {
    for (std::size_t i = function.flow.blocks[b].begin; i < function.flow.blocks[b].end; ++i) {
      const Instruction& instruction = function.code[i];
      if (const auto name = descriptor_register(instruction))
        descriptors[i] = descriptor_in(*name, words, guard_of(instruction));
      execute(instruction, words);
    }
    pass_on(graph[b], words);
  };
  solve_forward(function.flow, words_at_entry(function), keep_common_words, visit);
  return descriptors;
}

bool has_only_drivers_descriptors(const SassFunction& function, std::size_t arguments_offset) {
  const ControlFlow& flow = function.flow;
  const auto loads = descriptor_loads(function, arguments_offset);
  for (std::size_t i = 0; loads && i < function.code.size(); ++i) {
    const std::optional<Register> name = descriptor_register(function.code[i]);
    if (!name || !flow.block_at(i).reachable) continue;
    const auto [first, last] = loads->equal_range(*name);
    if (std::none_of(first, last, [&](const auto& load) { return flow.always_precedes(load.second, i); })) return false;
  }
  return loads.has_value();
}

}  // namespace cacheprobe::code
