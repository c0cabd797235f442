#include "code/sass/operands.h"

#include <cctype>
#include <cstdlib>
#include <map>

#include "core/support/names.h"

namespace cacheprobe::code {
namespace {

using Opcodes = std::set<std::string_view>;

constexpr Register bank_size = first_predicate / 2;
constexpr std::size_t word_bytes = 4;

bool is_general(std::string_view operand) {
  return operand == "RZ" || operand == "URZ" || parse_register(operand).value_or(first_predicate) < first_predicate;
}

// `word` picks one 32-bit word of an operand that spans several.
void add_inputs(std::string_view operand, std::size_t word, Inputs& inputs) {
  if (operand.find("desc[") != std::string_view::npos) operand.remove_prefix(operand.rfind('['));
  constexpr std::string_view bank = "c[0x0][0x";
  if (const std::size_t at = operand.find(bank); at != std::string_view::npos) {
    const std::size_t offset = std::strtoul(std::string(operand.substr(at + bank.size())).c_str(), nullptr, 16);
    inputs.constants.push_back(offset - offset % word_bytes + word * word_bytes);
    return;
  }
  for (std::size_t begin = 0; begin < operand.size();) {
    std::size_t end = begin;
    while (end < operand.size() && (std::isalnum(static_cast<unsigned char>(operand[end])) != 0 || operand[end] == '_'))
      ++end;
    const std::optional<Register> name = parse_register(operand.substr(begin, end - begin));
    if (name) inputs.registers.push_back(*name < first_predicate ? *name + word : *name);
    begin = end + 1;
  }
}

Inputs word_inputs(const Instruction& instruction, std::size_t first, std::size_t word) {
  Inputs inputs;
  for (std::size_t i = first; i < instruction.operands.size(); ++i) add_inputs(instruction.operands[i], word, inputs);
  return inputs;
}

// Registers that one destination operand spans.
std::size_t result_words(const Instruction& instruction) {
  const auto has = [&](const char* modifier) { return contains(instruction.modifiers, modifier); };
  if (has("128") || has("256")) return 4;
  if (instruction.opcode == "CS2R" || instruction.opcode == "CS2UR") return has("32") ? 1 : 2;
  const bool shifts = instruction.opcode == "SHF" || instruction.opcode == "USHF";  // Their 64 is the source's.
  return has("64") || has("WIDE") || (!shifts && (has("U64") || has("S64"))) ? 2 : 1;
}

// How many of the leading operands are destinations.
std::size_t destination_count(const Instruction& instruction) {
  static const Opcodes write_nothing{"BRA",      "EXIT", "KILL",      "BREAK", "BSSY", "BSYNC",
                                     "WARPSYNC", "BAR",  "NANOSLEEP", "CALL",  "RET"};
  const std::vector<std::string>& operands = instruction.operands;
  if (operands.empty() || write_nothing.contains(instruction.opcode)) return 0;
  if (instruction.opcode.ends_with("SETP") || instruction.opcode.ends_with("PLOP3")) return 2;
  std::size_t count = 0;
  while (count + 1 < operands.size() && is_predicate(operands[count])) ++count;
  if (!is_general(bare_operand(operands[count]))) return count;
  const bool predicates_first = count > 0;
  count += contains(instruction.modifiers, "256") ? 2U : 1U;
  while (!predicates_first && count + 1 < operands.size() && is_predicate(operands[count])) ++count;  // Carries.
  return count;
}

// P2R and R2P move the predicates that their mask names into and out of a register.
std::vector<Register> masked_predicates(const Instruction& instruction) {
  const unsigned long mask = std::strtoul(instruction.operands.back().c_str(), nullptr, 16);
  const Register first = first_predicate + (instruction.opcode.starts_with('U') ? bank_size : 0);
  std::vector<Register> predicates;
  for (Register bit = 0; bit < 7; ++bit) {
    if ((mask >> bit & 1U) != 0) predicates.push_back(first + bit);
  }
  return predicates;
}

}  // namespace

std::optional<Register> parse_register(std::string_view name) {
  const bool uniform = name.starts_with('U');
  if (uniform) name.remove_prefix(1);
  if (name.size() < 2 || name.size() > 4 || (name[0] != 'R' && name[0] != 'P') ||
      name.find_first_not_of("0123456789", 1) != std::string_view::npos) {
    return std::nullopt;
  }
  const Register number = std::stoul(std::string(name.substr(1)));
  if (number >= bank_size) return std::nullopt;
  return (name[0] == 'P' ? first_predicate : 0) + (uniform ? bank_size : 0) + number;
}

std::string_view bare_operand(std::string_view operand) {
  operand.remove_prefix(std::min(operand.find_first_not_of("-~!|"), operand.size()));
  return operand.substr(0, operand.find_first_of(".|"));
}

bool is_predicate(std::string_view operand) {
  return operand == "PT" || operand == "UPT" || parse_register(operand).value_or(0) >= first_predicate;
}

std::optional<std::size_t> bank_offset(std::string_view operand) {
  constexpr std::string_view bank = "c[0x0][";
  if (!operand.starts_with(bank)) return std::nullopt;
  const std::size_t number = std::min(operand.find("0x", bank.size()), operand.size());
  return std::strtoul(std::string(operand.substr(number)).c_str(), nullptr, 16);
}

Inputs inputs_of(const Instruction& instruction, std::size_t first) { return word_inputs(instruction, first, 0); }

std::vector<Write> writes_of(const Instruction& instruction) {
  static const Opcodes copy_words{"LDC", "ULDC", "LDCU", "MOV", "UMOV", "SEL", "USEL"};
  std::vector<Write> writes;
  if (instruction.operands.empty()) return writes;
  if (instruction.opcode == "R2P" || instruction.opcode == "UR2UP") {
    for (const Register predicate : masked_predicates(instruction))
      writes.push_back({predicate, inputs_of(instruction)});
    return writes;
  }
  const std::size_t count = std::min(destination_count(instruction), instruction.operands.size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Register> target = parse_register(bare_operand(instruction.operands[i]));
    if (!target) continue;
    const std::size_t words = *target < first_predicate ? result_words(instruction) : 1;
    for (std::size_t word = 0; word < words; ++word) {
      writes.push_back(
          {*target + word, word_inputs(instruction, count, copy_words.contains(instruction.opcode) ? word : 0)});
    }
  }
  if (!writes.empty() && (instruction.opcode == "P2R" || instruction.opcode == "UP2UR")) {
    for (const Register predicate : masked_predicates(instruction))
      writes.front().inputs.registers.push_back(predicate);
  }
  return writes;
}

std::optional<MemoryAccess> memory_access(const Instruction& instruction) {
  static const std::map<std::string, Op> ops{{"LDG", Op::load}, {"LD", Op::load},         {"STG", Op::store},
                                             {"ST", Op::store}, {"LDGSTS", Op::cp_async}, {"CCTL", Op::prefetch}};
  static const std::map<std::string, int> widths{{"U8", 1}, {"S8", 1},   {"U16", 2}, {"S16", 2},
                                                 {"64", 8}, {"128", 16}, {"256", 32}};
  // A 64-bit address; the normal L2 priority; and Kepler's ways to issue an instruction and to end a branch.
  static const Opcodes no_policies{"E", "ENL2", "P", "T", "S"};
  const auto op = ops.find(instruction.opcode);
  // A CCTL with no address acts on the whole cache.
  if (op == ops.end() || instruction.operands.empty()) return std::nullopt;
  MemoryAccess access{op->second, 4, {}, {}};
  for (const std::string& modifier : instruction.modifiers) {
    if (const auto width = widths.find(modifier); width != widths.end()) {
      access.bytes = width->second;
    } else if (!no_policies.contains(modifier)) {
      access.policy.insert(modifier);
    }
  }
  for (const std::string& operand : instruction.operands) {
    if (operand.find('[') == std::string::npos) continue;
    access.address = {};  // A cp.async names its place in shared memory first.
    add_inputs(operand, 0, access.address);
  }
  return access;
}

}  // namespace cacheprobe::code
