#include "code/ptx/accesses.h"

#include "core/support/digest.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

std::optional<Op> op_of(const std::vector<std::string>& words) {
  constexpr std::array elsewhere{"shared", "local", "param", "const", "async", "bulk", "tensormap"};
  const auto has = [&](const char* start) {
    return std::ranges::any_of(words, [&](const std::string& word) { return word.starts_with(start); });
  };
  if (words.front() == "cp") return has("global") && !has("bulk") ? std::optional(Op::cp_async) : std::nullopt;
  if (std::ranges::any_of(elsewhere, has)) return std::nullopt;
  for (const Operation& row : operations) {
    if (row.ptx == (words.front() == "ldu" ? "ld" : words.front())) return named<Op>(row.name);
  }
  return std::nullopt;
}

// `words` are those of the opcode.
void read_modifiers(PtxAccess& found, const std::vector<std::string>& words) {
  const std::vector<std::string>& operands = found.instruction->operands;
  Access& access = found.access;
  const auto count_in = [](std::string_view text) { return static_cast<int>(ptx_integer(text).value_or(0) % 1024); };
  for (const std::string& word : words) {
    if (contains(std::array{"weak", "volatile", "mmio", "relaxed", "acquire", "release"}, word))
      found.ordering += (found.ordering.empty() ? "" : ".") + word;
    if (contains(std::array{"cta", "cluster", "gpu", "sys"}, word)) found.scope = word;
    if (word == "L2::cache_hint") found.cache_hint = operands.back();
    if (word.size() == 2 && word[0] == 'v') access.type.lanes = count_in(word.substr(1));
  }
  for (const Modifier& row : policy_table()) {
    // An acquire or a release stays in `ordering`, where no change of policy touches it.
    if (contains(words, row.name) || (row.name == found.ordering + "." + found.scope && !row.fences()))
      access.policy.modifiers.push_back(&row);
  }
  access.addressing = contains(words, "global") ? Addressing::global : Addressing::generic;
  // The last word is the type, such as u32. A copy has its size as an operand instead.
  if (!words.back().empty()) access.type.lane_bytes = count_in(words.back().substr(1)) / 8;
  access.type.name = (access.type.lanes > 1 ? formatted("v{}.", access.type.lanes) : "") + words.back();
  if (access.does().fills_shared() && operands.size() > 2) access.type.lane_bytes = count_in(operands[2]);
}

// The indices of the instructions that set each register.
using Definitions = std::multimap<std::string, std::size_t>;

Definitions definitions_in(const std::vector<PtxInstruction>& code) {
  Definitions definitions;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i].operands.empty() || code[i].operands.front().starts_with('[')) continue;
    for (const std::string& name : names_within(code[i].operands.front())) definitions.emplace(name, i);
  }
  return definitions;
}

// What changes in a loop comes from memory, from a clock, or from a register that is set in several places.
bool is_invariant(const PtxAccess& access, const PtxFunction& function, const Definitions& definitions) {
  std::set<std::string> seen;
  for (std::vector<std::string> pending{access.address.base}; !pending.empty();) {
    const std::string name = pending.back();
    pending.pop_back();
    if (name.starts_with("%clock") || name.starts_with("%globaltimer")) return false;
    if (!seen.insert(name).second) continue;
    for (auto [place, end] = definitions.equal_range(name); place != end; ++place) {
      const PtxInstruction& definition = function.code[place->second];
      if (function.flow.block_at(place->second).loop_depth < access.loop_depth) continue;
      if (definitions.count(name) > 1) return false;
      for (std::size_t i = 1; i < definition.operands.size(); ++i) {
        if (definition.operands[i].starts_with('[')) return false;
        for (const std::string& input : names_within(definition.operands[i])) pending.push_back(input);
      }
    }
  }
  return true;
}

// Value numbering: two registers get the same digest if the same arithmetic makes them of registers that are set once.
std::map<std::string, std::string> value_numbers(const PtxFunction& function, const Definitions& definitions) {
  std::map<std::string, std::string> numbers;
  for (const PtxInstruction& instruction : function.code) {
    if (instruction.operands.size() < 2 || definitions.count(instruction.operands.front()) != 1) continue;
    std::string recipe = instruction.opcode;
    bool is_pure = true;
    for (auto input = instruction.operands.begin() + 1; input != instruction.operands.end(); ++input) {
      is_pure = is_pure && definitions.count(*input) <= 1 &&
                (!input->starts_with('[') || instruction.opcode.starts_with("ld.param"));
      recipe += " " + (numbers.contains(*input) ? numbers.at(*input) : *input);
    }
    if (is_pure) numbers[instruction.operands.front()] = digest(recipe);
  }
  return numbers;
}

// Inline PTX gets each address in a register of its own, as the sum of another and a number.
void fold_offset(PtxAddress& address, const PtxInstruction* sum) {
  if (sum == nullptr || !sum->opcode.starts_with("add.") || sum->operands.size() != 3) return;
  const std::string& addend = sum->operands[2];
  const bool is_number =
      addend.find("0x") != std::string::npos || addend.find_first_not_of("-0123456789") == std::string::npos;
  if (const std::optional<long long> number = is_number ? ptx_integer(addend) : std::nullopt)
    address = {.base = sum->operands[1], .offset = address.offset + *number};
}

InstructionId end_of_loop(const PtxFunction& function, std::size_t within) {
  const int depth = function.flow.block_at(within).loop_depth;
  for (std::size_t i = within; depth > 0 && i < function.code.size(); ++i) {
    const std::vector<std::size_t>& targets = function.code[i].transfer.targets;
    const bool goes_back = !targets.empty() && targets.front() <= within;
    if (goes_back && function.flow.block_at(i).loop_depth == depth) return function.code[i].id;
  }
  return 0;
}

}  // namespace

bool PtxAccess::has_zero_hint() const {
  const bool is_moved = hint_source != nullptr && hint_source->opcode.starts_with("mov.");
  const std::string& value = is_moved ? hint_source->operands.back() : cache_hint;
  return value.starts_with('0') && value.find_first_not_of("0xXU") == std::string::npos;
}

std::vector<PtxAccess> ptx_accesses(const PtxFunction& function, const PtxBases& bases) {
  const Definitions definitions = definitions_in(function.code);
  const std::map<std::string, std::string> numbers = value_numbers(function, definitions);
  const auto only_definition = [&](const std::string& name) {
    return definitions.count(name) == 1 ? &function.code[definitions.find(name)->second] : nullptr;
  };
  std::vector<PtxAccess> accesses;
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    const PtxInstruction& instruction = function.code[i];
    const std::vector<std::string> words = split(instruction.opcode, '.');
    const std::optional<Op> op = op_of(words);
    const std::optional<PtxAddress> address = op ? instruction.global_address() : std::nullopt;
    if (!address || !function.flow.block_at(i).reachable) continue;

    PtxAccess& found = accesses.emplace_back(PtxAccess{.instruction = &instruction, .index = i, .address = *address});
    found.access.op = *op;
    read_modifiers(found, words);
    found.hint_source = only_definition(found.cache_hint);
    if (bases.contains(instruction.id)) found.pointer = bases.at(instruction.id);
    found.loop_depth = function.flow.block_at(i).loop_depth;
    found.invariant = found.loop_depth > 0 && is_invariant(found, function, definitions);
    found.loop_end = end_of_loop(function, i);
    fold_offset(found.address, only_definition(address->base));
    if (numbers.contains(found.address.base)) found.address.base = numbers.at(found.address.base);
  }
  return accesses;
}

}  // namespace cacheprobe::code
