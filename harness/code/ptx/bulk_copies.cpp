#include "code/ptx/bulk_copies.h"

#include <algorithm>

#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

constexpr std::string_view bulk_opcode = "cp.async.bulk.";
constexpr std::string_view hint_modifier = ".L2::cache_hint";

// Null unless one instruction alone sets the register.
const PtxInstruction* sole_definition(const PtxFunction& function, const std::string& name) {
  const auto sets_it = [&](const PtxInstruction& each) { return !each.operands.empty() && each.operands[0] == name; };
  return std::ranges::count_if(function.code, sets_it) == 1 ? &*std::ranges::find_if(function.code, sets_it) : nullptr;
}

// Follows an address back to the parameter that it points into.
std::string parameter_at(std::string name, const PtxFunction& function) {
  constexpr int most_steps = 16;
  long long offset = 0;
  for (int step = 0; step < most_steps; ++step) {
    const auto parameter = std::ranges::find(function.parameters, name);
    if (parameter != function.parameters.end())
      return offset < 0 ? "" : formatted("arg{}+{}", parameter - function.parameters.begin(), offset);
    const PtxInstruction* source = sole_definition(function, name);
    if (source == nullptr || source->operands.size() < 2) return "";
    if (source->opcode.starts_with("add.") && source->operands.size() == 3 && ptx_integer(source->operands[2])) {
      offset += ptx_integer(source->operands[2]).value();
    } else if (!source->opcode.starts_with("mov.") && !source->opcode.starts_with("cvta.param")) {
      return "";
    }
    name = source->operands[1];
    if (const std::size_t plus = name.find('+'); plus != std::string::npos) {
      offset += ptx_integer(name.substr(plus + 1)).value_or(0);
      name.erase(plus);
    }
  }
  return "";
}

bool is_idle_hint(const std::string& operand, const PtxFunction& function) {
  const PtxInstruction* source = sole_definition(function, operand);
  const std::string& value =
      source != nullptr && source->opcode.starts_with("mov.") ? source->operands.back() : operand;
  return value.starts_with("1152921504606846976") || value.starts_with("0x1000000000000000");
}

// Where the opcodes of copies and prefetches of global memory begin.
std::vector<std::size_t> bulk_opcodes_in(const std::string& text, std::string_view ends_opcode) {
  std::vector<std::size_t> starts;
  for (std::size_t at = text.find(bulk_opcode); at != std::string::npos; at = text.find(bulk_opcode, at + 1)) {
    if (text.find(".global", at) < text.find_first_of(ends_opcode, at)) starts.push_back(at);
  }
  return starts;
}

}  // namespace

std::optional<BulkCopy> bulk_copy(const PtxInstruction& instruction, const PtxFunction& function) {
  const std::string& opcode = instruction.opcode;
  const auto has = [&](std::string_view part) { return opcode.find(part) != std::string::npos; };
  const bool reduces = opcode.starts_with("cp.reduce.async.bulk.");
  if (!(reduces || opcode.starts_with(bulk_opcode)) || !has(".global") || instruction.operands.empty())
    return std::nullopt;
  // A copy names its destination first, in its opcode as in its operands.
  const bool fills_shared = opcode.find(".shared") < opcode.find(".global");
  BulkCopy copy{.writes = !fills_shared && has(".shared"),
                .takes_hint = !reduces && !has(".cp_mask"),
                .has_tensor_map = has(".tensor"),
                .has_idle_hint = has(hint_modifier) && is_idle_hint(instruction.operands.back(), function)};
  const std::size_t place = fills_shared ? 1 : 0;
  if (copy.has_tensor_map && place < instruction.operands.size()) {
    const std::string& address = instruction.operands[place];
    const std::vector<std::string> names = names_within(address.substr(0, address.find(',')));
    if (names.size() == 1) copy.map = parameter_at(names.front(), function);
  }
  return copy;
}

std::string bulk_createpolicy(const Policy& policy, const std::string& destination) {
  const Modifier* priority = policy.in(Slot::l2_priority);
  return priority != nullptr ? formatted("createpolicy.fractional.{}.b64 {}, 1.0", priority->name, destination) : "";
}

std::vector<std::string> with_bulk_hint(const std::vector<std::string>& pieces, const Policy& policy,
                                        const std::string& hint_register) {
  constexpr std::string_view ends_opcode = " \t\n[\\";
  const std::string text = joined(pieces, "");
  const std::vector<std::size_t> starts = bulk_opcodes_in(text, ends_opcode);
  if (starts.size() != 1) return {};
  const std::size_t start = starts.front();
  const std::size_t end = text.find(';', start);
  const std::size_t operands = text.find_first_of(ends_opcode, start);
  if (end == std::string::npos || operands > end) return {};

  // Each character has a cell, so that a change stays in the piece that it belongs to.
  std::vector<std::string> cells = transformed(text, [](char letter) { return std::string(1, letter); });
  const auto erase = [&](std::size_t from, std::size_t to) {
    for (std::size_t i = from; i < to; ++i) cells[i].clear();
  };
  const std::string create = bulk_createpolicy(policy, hint_register);
  const std::size_t old_hint = text.find(hint_modifier, start);
  if (old_hint < operands) {
    erase(text.rfind(',', end), end);
    if (create.empty()) erase(old_hint, old_hint + hint_modifier.size());
  } else if (!create.empty()) {
    cells[operands - 1] += hint_modifier;
  }
  if (!create.empty()) {
    const std::size_t at = text.rfind('@', start);
    const std::size_t guard = at != std::string::npos && text.find(';', at) == end ? at : start;
    cells[guard].insert(0, formatted("{{ .reg .b64 {}; {}; ", hint_register, create));
    cells[end] = formatted(", {}; }}", hint_register);
  }
  std::size_t next = 0;
  return transformed(pieces, [&](const std::string& piece) {
    std::string changed;
    for (const std::size_t stop = next + piece.size(); next < stop; ++next) changed += cells[next];
    return changed;
  });
}

}  // namespace cacheprobe::code
