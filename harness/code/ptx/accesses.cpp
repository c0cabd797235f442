#include "code/ptx/accesses.h"

#include <set>

#include "code/sass/flow.h"
#include "core/support/digest.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

std::optional<Op> op_of(const std::vector<std::string>& words) {
  constexpr std::array elsewhere{"shared", "local", "param", "const", "async", "bulk", "tensormap"};
  const auto has = [&](const char* start) {
    return std::any_of(words.begin(), words.end(), [&](const std::string& word) { return word.starts_with(start); });
  };
  if (words.front() == "cp") return has("global") && !has("bulk") ? std::optional(Op::cp_async) : std::nullopt;
  if (std::any_of(elsewhere.begin(), elsewhere.end(), has)) return std::nullopt;
  if (words.front() == "ld" || words.front() == "ldu") return Op::load;
  if (words.front() == "st") return Op::store;
  return words.front() == "prefetch" ? std::optional(Op::prefetch) : std::nullopt;
}

Access asked_of(Op op, const std::vector<std::string>& words, const PtxInstruction& instruction) {
  Access access{op, contains(words, "global") ? Addressing::global : Addressing::generic, {}, {}};
  for (const Modifier& row : policy_table()) {
    const bool named =
        contains(words, row.name.starts_with("relaxed.") ? row.name.substr(row.name.find('.') + 1) : row.name);
    if (named && (row.slot != Slot::l2_priority || op == Op::prefetch)) access.policy.modifiers.push_back(&row);
  }
  const auto number_in = [](const std::string& word, std::size_t at) {
    return static_cast<int>(std::strtoul(word.c_str() + std::min(at, word.size()), nullptr, 0) % 1024);
  };
  for (const std::string& word : words) {
    if (word.size() == 2 && word[0] == 'v') access.type.lanes = number_in(word, 1);
  }
  access.type.lane_bytes = number_in(words.back(), 1) / 8;
  if (op == Op::cp_async && instruction.operands.size() > 2)
    access.type.lane_bytes = number_in(instruction.operands[2], 0);
  return access;
}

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
bool is_invariant(const AskedAccess& asked, const std::vector<PtxInstruction>& code, const Definitions& definitions,
                  const Flow& flow) {
  std::set<std::string> seen;
  for (std::vector<std::string> pending{asked.base}; !pending.empty();) {
    const std::string name = pending.back();
    pending.pop_back();
    if (name.starts_with("%clock") || name.starts_with("%globaltimer")) return false;
    if (!seen.insert(name).second) continue;
    for (auto [place, end] = definitions.equal_range(name); place != end; ++place) {
      const PtxInstruction& definition = code[place->second];
      if (flow.positions[place->second].loop_depth < asked.loop_depth) continue;
      if (definitions.count(name) > 1) return false;
      for (std::size_t i = 1; i < definition.operands.size(); ++i) {
        if (definition.operands[i].starts_with('[')) return false;
        for (const std::string& input : names_within(definition.operands[i])) pending.push_back(input);
      }
    }
  }
  return true;
}

// By register: what it was computed from, where that is arithmetic on registers that are set once.
std::map<std::string, std::string> value_numbers(const std::vector<PtxInstruction>& code,
                                                 const Definitions& definitions) {
  std::map<std::string, std::string> numbers;
  for (const PtxInstruction& instruction : code) {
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
void fold_offset(AskedAccess& asked, const std::vector<PtxInstruction>& code, const Definitions& definitions) {
  if (definitions.count(asked.base) != 1) return;
  const PtxInstruction& sum = code[definitions.find(asked.base)->second];
  if (!sum.opcode.starts_with("add.") || sum.operands.size() != 3 || sum.operands[2].empty()) return;
  char* end = nullptr;
  const long long number = std::strtoll(sum.operands[2].c_str(), &end, 0) % offset_span;
  if (*end != '\0') return;
  asked.base = sum.operands[1];
  asked.offset += number;
}

bool is_constant_zero(const std::string& operand, const std::vector<PtxInstruction>& code,
                      const Definitions& definitions) {
  const PtxInstruction* only = definitions.count(operand) == 1 ? &code[definitions.find(operand)->second] : nullptr;
  const std::string& value = only != nullptr && only->opcode.starts_with("mov.") ? only->operands.back() : operand;
  return value.starts_with('0') && value.find_first_not_of("0xXU") == std::string::npos;
}

Flow flow_of(const std::vector<PtxInstruction>& code) {
  std::vector<Transfer> transfers;
  for (const PtxInstruction& instruction : code) {
    const std::string name = instruction.opcode.substr(0, instruction.opcode.find('.'));
    const bool ends = name == "ret" || name == "exit";
    const bool leaves = ends || instruction.stops || !instruction.targets.empty();
    transfers.push_back(
        {.targets = instruction.targets, .goes_on = !instruction.guard.empty() || !leaves, .ends = ends});
  }
  return survey_flow(transfers);
}

std::size_t end_of_loop(const std::vector<PtxInstruction>& code, const Flow& flow, std::size_t within) {
  const int depth = flow.positions[within].loop_depth;
  for (std::size_t i = within; depth > 0 && i < code.size(); ++i) {
    const bool goes_back = !code[i].targets.empty() && code[i].targets.front() <= within;
    if (goes_back && flow.positions[i].loop_depth == depth) return code[i].number;
  }
  return 0;
}

}  // namespace

bool AskedAccess::has_cache_hint() const { return instruction->opcode.find("L2::cache_hint") != std::string::npos; }

// A compiler adds `.nc` by itself wherever it can prove that nothing writes the data, whereas __ldg is inline PTX. The
// ordering of a volatile or an atomic variable is no cache policy.
bool AskedAccess::is_deliberate() const {
  const auto is_policy = [](const Modifier* row) {
    return row->slot != Slot::non_coherent && row->slot != Slot::ordering;
  };
  return instruction->author == PtxAuthor::user || has_cache_hint() ||
         std::any_of(access.policy.modifiers.begin(), access.policy.modifiers.end(), is_policy);
}

std::vector<AskedAccess> asked_accesses(const std::vector<PtxInstruction>& code) {
  const Flow flow = flow_of(code);
  const Definitions definitions = definitions_in(code);
  const std::map<std::string, std::string> numbers = value_numbers(code, definitions);
  std::vector<AskedAccess> accesses;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const std::vector<std::string> words = split(code[i].opcode, '.');
    const std::optional<Op> op = op_of(words);
    const std::optional<PtxAddress> address = op ? code[i].global_address() : std::nullopt;
    if (!address || !flow.positions[i].reachable) continue;

    AskedAccess asked{.instruction = &code[i],
                      .access = asked_of(*op, words, code[i]),
                      .base = address->base,
                      .offset = address->offset,
                      .block = flow.positions[i].block,
                      .loop_depth = flow.positions[i].loop_depth};
    asked.has_zero_policy = asked.has_cache_hint() && is_constant_zero(code[i].operands.back(), code, definitions);
    asked.invariant = asked.loop_depth > 0 && is_invariant(asked, code, definitions, flow);
    asked.loop_end = end_of_loop(code, flow, i);
    fold_offset(asked, code, definitions);
    if (numbers.contains(asked.base)) asked.base = numbers.at(asked.base);
    for (asked.after = {asked.block}; asked.after.back() != 0;)
      asked.after.push_back(flow.dominators[asked.after.back()]);
    accesses.push_back(std::move(asked));
  }
  return accesses;
}

}  // namespace cacheprobe::code
