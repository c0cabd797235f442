#include "code/ptx/module.h"

#include <algorithm>
#include <stdexcept>

#include "core/support/decimal.h"
#include "core/support/text.h"

namespace cacheprobe::code {

std::string PtxInstruction::text() const {
  return formatted("{}{}{} {};", guard, guard.empty() ? "" : " ", opcode, joined(operands, ", "));
}

std::optional<PtxAddress> PtxInstruction::global_address() const {
  // A copy names its destination first, in its opcode as in its operands.
  std::size_t to_skip = opcode.starts_with("cp.") && opcode.find(".shared") < opcode.find(".global") ? 1 : 0;
  for (const std::string& operand : operands) {
    if (!operand.starts_with('[') || to_skip-- > 0) continue;
    const std::size_t plus = std::min(operand.find_first_of("+]"), operand.size() - 1);
    return PtxAddress{.base = operand.substr(1, plus - 1), .offset = ptx_integer(operand.substr(plus + 1)).value_or(0)};
  }
  return std::nullopt;
}

std::vector<std::string> names_within(const std::string& operand) {
  constexpr std::string_view marks = "{}[](),+-|!@";
  std::vector<std::string> names;
  for (std::size_t at = 0; (at = operand.find_first_not_of(marks, at)) != std::string::npos;)
    at += names.emplace_back(operand.substr(at, operand.find_first_of(marks, at) - at)).size();
  return names;
}

std::optional<long long> ptx_integer(std::string_view text) {
  const bool is_octal = text.starts_with('0') || text.starts_with("-0");  // Unless it goes on with an x.
  const std::optional<long long> number = leading_integer<long long>(text, is_octal ? 8 : 10);
  return number ? std::optional(*number % (1LL << 40U)) : std::nullopt;
}

const PtxInstruction& instruction_of(const PtxModule& module, InstructionId id) {
  for (const auto& [name, function] : module.functions) {
    const auto found = std::ranges::lower_bound(function.code, id, {}, &PtxInstruction::id);
    if (found != function.code.end() && found->id == id) return *found;
  }
  throw std::out_of_range(formatted("the module has no instruction {}", id));
}

SourceLine written_line(const PtxModule& module, InstructionId id) {
  const auto statement = std::ranges::find(module.statements, id, &PtxStatement::instruction);
  const auto next = module.written_at.upper_bound(statement != module.statements.end() ? statement->line : 0);
  return next != module.written_at.begin() ? std::prev(next)->second : SourceLine();
}

std::string print_ptx(const PtxModule& module, LineTable lines,
                      const std::map<InstructionId, std::string>& replacements) {
  std::string text;
  std::size_t copied = 0;
  for (const PtxStatement& statement : module.statements) {
    const auto replacement = statement.instruction != 0 ? replacements.find(statement.instruction) : replacements.end();
    if (lines == LineTable::instruction_ids) {
      if (statement.instruction != 0) text += formatted(".loc 1 {} 0\n", statement.instruction);
      text.append(replacement != replacements.end() ? replacement->second : statement.text).append("\n");
    } else if (replacement != replacements.end()) {
      text.append(module.text, copied, statement.begin - copied).append(replacement->second);
      copied = statement.end;
    }
  }
  return text + (lines == LineTable::instruction_ids ? ".file 1 \"instructions\"\n" : module.text.substr(copied));
}

}  // namespace cacheprobe::code
