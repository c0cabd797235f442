#include "code/sass/decoder.h"

#include <bit>

#include "core/support/decimal.h"
#include "core/support/names.h"

namespace cacheprobe::code {
namespace {

using Opcodes = std::set<std::string_view>;

constexpr Register bank_size = first_predicate / 2;
constexpr std::size_t word_bytes = 4;

void add_inputs(std::string_view operand, std::size_t word, Inputs& inputs) {
  if (operand.find("desc[") != std::string_view::npos) operand.remove_prefix(operand.rfind('['));
  if (const std::size_t at = operand.find("c[0x0][0x"); at != std::string_view::npos) {
    const std::size_t offset = bank_offset(operand.substr(at)).value_or(0);
    inputs.constants.push_back(offset - offset % word_bytes + word * word_bytes);
    return;
  }
  for (std::size_t begin = 0; begin < operand.size();) {
    const std::size_t end = std::min(operand.find_first_of(" !()+-.@[]`|~$", begin), operand.size());
    const std::optional<Register> name = parse_register(operand.substr(begin, end - begin));
    if (name) inputs.registers.push_back(*name < first_predicate ? *name + word : *name);
    begin = end + 1;
  }
}

// The bytes that a modifier names; 0 if it is about something else.
int width_of(std::string_view modifier) {
  static const std::map<std::string_view, int> widths{{"U8", 1},    {"S8", 1},     {"U16", 2},    {"S16", 2},
                                                      {"64", 8},    {"S64", 8},    {"U64", 8},    {"F64", 8},
                                                      {"128", 16},  {"256", 32},   {"F32x2", 8},  {"F32x4", 16},
                                                      {"F16x4", 8}, {"BF16x4", 8}, {"F16x8", 16}, {"BF16x8", 16}};
  const auto width = widths.find(modifier);
  return width != widths.end() ? width->second : 0;
}

// How many registers one destination operand spans. A 256-bit load has two destinations.
std::size_t result_words(const Instruction& instruction) {
  if (instruction.opcode == "CS2R" || instruction.opcode == "CS2UR")
    return contains(instruction.modifiers, "32") ? 1 : 2;
  int bytes = contains(instruction.modifiers, "WIDE") ? 8 : 4;
  for (const std::string& modifier : instruction.modifiers) {
    // A shift's type is that of its source, and a floating-point type may be.
    const bool may_be_the_sources = instruction.opcode.ends_with("SHF") || modifier.find('F') != std::string::npos;
    if (!may_be_the_sources) bytes = std::max(bytes, width_of(modifier));
  }
  return static_cast<std::size_t>(std::min(bytes, 16)) / word_bytes;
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
  const std::string_view next = bare_operand(operands[count]);
  if (next != "RZ" && next != "URZ" && parse_register(next).value_or(first_predicate) >= first_predicate) return count;
  const bool predicates_first = count > 0;
  count += contains(instruction.modifiers, "256") ? 2U : 1U;
  while (!predicates_first && count + 1 < operands.size() && is_predicate(operands[count])) ++count;  // Carries.
  return count;
}

// P2R and R2P move the predicates that their mask names into and out of a register.
std::vector<Register> masked_predicates(const Instruction& instruction) {
  const unsigned mask = leading_integer<unsigned>(instruction.operands.back()).value_or(0);
  const Register first = first_predicate + (instruction.opcode.starts_with('U') ? bank_size : 0);
  std::vector<Register> predicates;
  for (Register bit = 0; bit < 7; ++bit) {
    if ((mask >> bit & 1U) != 0) predicates.push_back(first + bit);
  }
  return predicates;
}

// A texel fetch ends with the mask of its channels, unless it has all four.
std::size_t channels_of(const Instruction& fetch) {
  const std::string& last = fetch.operands.back();
  return last.starts_with("0x")
             ? static_cast<std::size_t>(std::popcount(leading_integer<unsigned>(last).value_or(0) & 15U))
             : 4;
}

// From sm_70 on, its second operand takes the first two channels, and its first operand the others.
bool is_texel_fetch(const Instruction& instruction) {
  return instruction.opcode == "TLD" && instruction.operands.size() > 4 && contains(instruction.operands, "1D") &&
         instruction.operands[2].starts_with('R');
}

std::vector<Write> channels_written(const Instruction& fetch) {
  std::vector<Write> writes;
  for (std::size_t channel = 0; channel < channels_of(fetch); ++channel) {
    if (const std::optional<Register> pair = parse_register(fetch.operands[channel < 2 ? 1 : 0]))
      writes.push_back({*pair + channel % 2, inputs_of(fetch, 2)});
  }
  return writes;
}

// What each opcode is before its modifiers are read. A width of 4 is the one that holds if they name none.
std::map<std::string_view, MemoryAccess> memory_opcodes() {
  std::map<std::string_view, MemoryAccess> all{{"LDL", {"load", "local", "ld", 4}},
                                               {"STL", {"store", "local", "st", 4}},
                                               {"CCTLL", {"prefetch", "local", "prefetch"}},
                                               {"ATOMG", {"atomic", "global", "atom", 4}},
                                               {"ATOM", {"atomic", "generic", "atom", 4}},
                                               {"RED", {"atomic", "global", "red", 4}},
                                               {"REDG", {"atomic", "global", "red", 4}},
                                               {"LDGMC", {"atomic", "global", "multimem.ld_reduce", 4}},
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
  for (const char* opcode : {"TEX", "TEXS", "TLD", "TLDS", "TLD4", "TLD4S", "TXD"})
    all.insert({opcode, {"texture", "global", "tex"}});
  for (const Operation& row : operations) {
    const int bytes = row.moves_data() ? 4 : 0;
    all.insert({row.sass_global, {row.name, "global", row.ptx, bytes, named<Op>(row.name)}});
    if (row.takes_generic_address())
      all.insert({row.sass_generic, {row.name, "generic", row.ptx, bytes, named<Op>(row.name)}});
  }
  return all;
}

// Whether it has an address, and is not known to be about shared, constant or tensor memory or about a descriptor.
bool may_reach_memory(const Instruction& instruction) {
  static const Opcodes others{"LDS",      "STS",      "LDSM",           "STSM",  "ATOMS", "SYNCS", "STAS",
                              "REDAS",    "ARRIVES",  "QSPC",           "LDTM",  "STTM",  "LDT",   "STT",
                              "UMEMSETS", "UTMACCTL", "UGETNEXTWORKID", "LDSLK", "STSCUL"};
  const auto is_address = [](const std::string& text) { return text.starts_with('[') || text.starts_with("desc["); };
  return std::ranges::any_of(instruction.operands, is_address) && !others.contains(instruction.opcode) &&
         !instruction.opcode.starts_with("UTC");
}

}  // namespace

std::optional<Register> parse_register(std::string_view name) {
  const bool uniform = name.starts_with('U');
  if (uniform) name.remove_prefix(1);
  if (!(name.starts_with('R') || name.starts_with('P')) || !only_digits(name.substr(1))) return std::nullopt;
  const Register number = leading_integer<Register>(name.substr(1)).value_or(bank_size);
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
  return leading_integer<std::size_t>(operand.substr(number)).value_or(0);
}

Inputs inputs_of(const Instruction& instruction, std::size_t first, std::size_t word) {
  Inputs inputs;
  for (std::size_t i = first; i < instruction.operands.size(); ++i) add_inputs(instruction.operands[i], word, inputs);
  return inputs;
}

std::vector<Write> writes_of(const Instruction& instruction) {
  static const Opcodes copy_words{"LDC", "ULDC", "LDCU", "MOV", "UMOV", "SEL", "USEL"};
  std::vector<Write> writes;
  if (instruction.operands.empty()) return writes;
  if (instruction.opcode == "R2P" || instruction.opcode == "UR2UP") {
    for (const Register predicate : masked_predicates(instruction))
      writes.push_back({predicate, inputs_of(instruction)});
    return writes;
  }
  if (is_texel_fetch(instruction)) return channels_written(instruction);
  const std::size_t count = std::min(destination_count(instruction), instruction.operands.size());
  const bool is_copy = copy_words.contains(instruction.opcode);
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Register> target = parse_register(bare_operand(instruction.operands[i]));
    if (!target) continue;
    const std::size_t words = *target < first_predicate ? result_words(instruction) : 1;
    for (std::size_t word = 0; word < words; ++word)
      writes.push_back({*target + word, inputs_of(instruction, count, is_copy ? word : 0)});
  }
  if (!writes.empty() && (instruction.opcode == "P2R" || instruction.opcode == "UP2UR")) {
    for (const Register predicate : masked_predicates(instruction))
      writes.front().inputs.registers.push_back(predicate);
  }
  return writes;
}

// A copy names its destination first. That is in shared memory, unless it is a bulk copy whose first modifier is G.
std::string_view address_operand(const Instruction& instruction) {
  const bool comes_first =
      instruction.opcode.starts_with("UBLK") && !instruction.modifiers.empty() && instruction.modifiers[0] == "G";
  std::string_view found;
  for (const std::string& operand : instruction.operands) {
    const bool is_address = operand.starts_with('[') || operand.find("][") != std::string::npos;
    if (is_address && (found.empty() || !comes_first)) found = operand;
  }
  return found;
}

std::optional<MemoryAccess> memory_access(const Instruction& instruction) {
  static const std::map<std::string_view, MemoryAccess> opcodes = memory_opcodes();
  // A 64-bit address; the normal L2 priority; and Kepler's ways to issue an instruction and to end a branch.
  static const Opcodes no_policies{"E", "ENL2", "P", "T", "S"};
  const auto row = opcodes.find(instruction.opcode);
  if (row == opcodes.end())
    return may_reach_memory(instruction) ? std::optional(MemoryAccess{"unknown", "global", "?"}) : std::nullopt;
  MemoryAccess access = row->second;
  if (instruction.operands.empty()) access.op.reset();  // A CCTL with no address acts on the whole cache.
  for (const std::string& modifier : instruction.modifiers) {
    const int width = width_of(modifier);
    if (width > 0 && access.bytes > 0) access.bytes = width;
    if (width == 0 && !no_policies.contains(modifier)) access.policy.insert(modifier);
  }
  add_inputs(address_operand(instruction), 0, access.address);
  return access;
}

std::optional<MemoryAccess> further_access(const Instruction& instruction) {
  static const std::map<std::string_view, Op> ops{{"UBLKCP", Op::bulk},
                                                  {"UTMALDG", Op::bulk_tensor},
                                                  {"UBLKPF", Op::bulk_prefetch},
                                                  {"ATOMG", Op::atom},
                                                  {"RED", Op::red},
                                                  {"REDG", Op::red},
                                                  {"RML2", Op::discard},
                                                  {"DML2", Op::applypriority}};
  std::optional<MemoryAccess> access = memory_access(instruction);
  if (!access) return std::nullopt;
  if (is_texel_fetch(instruction)) {
    access->op = Op::tex;
    access->bytes = static_cast<int>(word_bytes * channels_of(instruction));
    access->address = inputs_of(instruction, 2);
    // These say how its operands are laid out, and how it is scheduled.
    for (const char* word : {"SCR", "B", "NODEP"}) access->policy.erase(word);
    return access;
  }
  const bool is_upkeep = instruction.opcode == "CCTL" && access->policy.size() == 1;
  const Op* op = find_mapped(ops, is_upkeep ? *access->policy.begin() : instruction.opcode);
  if (op == nullptr) return std::nullopt;
  access->op = *op;
  // Here S is shared memory, and the destination comes first.
  if (*op == Op::bulk && instruction.mnemonic.starts_with("UBLKCP.S.")) access->policy.insert("S");
  return access;
}

}  // namespace cacheprobe::code
