#include "code/edit/source_edits.h"

#include <system_error>

#include "code/edit/hint_functions.h"
#include "code/edit/matching.h"
#include "code/edit/optimizations.h"
#include "code/edit/rewriting.h"
#include "code/ptx/bulk_copies.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

constexpr std::size_t most_edited_file_bytes = 8U << 20U;

class FileEditor {
 public:
  FileEditor(std::string text, bool is_ptx, HintFunctions& functions)
      : text_(std::move(text)), is_ptx_(is_ptx), tokens_(is_ptx ? std::string_view() : text_), functions_(functions) {
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_[i].text.starts_with("load_") || tokens_[i].text.starts_with("store_"))
        functions.taken.emplace(tokens_[i].text);
    }
  }

  // False if the edit could not be worked out.
  bool edit(const WantedHint& hint) {
    if (is_ptx_) return edit_ptx_line(hint);
    const AccessInSource access = find_in_source(tokens_, hint);
    if (hint.is_bulk) return edit_bulk_copy(access.statements, hint);
    if (access.expressions.empty()) return edit_asm_string(access.statements, hint);
    const auto is_free = [&](const AccessExpression& one) {
      const ExpressionEdit* other = find_mapped(changes_.expressions, one.range);
      return can_be_rewritten(tokens_, one) &&
             (other == nullptr || !(hint.access.loads() ? other->load : other->store));
    };
    if (!std::ranges::all_of(access.expressions, is_free)) return false;
    edit_expressions(access.expressions, hint);
    if (hint.access.loads() && !hint.buffer_is_written) edited_loads_.emplace_back(&hint, access.expressions.front());
    return true;
  }

  // The text, once all the hints are in.
  [[nodiscard]] std::string finish() {
    if (is_ptx_) return text_;
    for (const auto& [hint, load] : edited_loads_) {
      WantedHint kept = *hint;
      kept.access.policy = parse_policy("nc");
      for (const AccessExpression& other : non_coherent_loads_beside(tokens_, load)) {
        const auto is_the_same = [&](const auto& entry) {
          return entry.first.first == other.range.first && entry.second.load;
        };
        if (intrinsic_type_bytes(other.type) != 0) kept.access.type = parse_data_type(other.type);
        if (std::ranges::none_of(changes_.expressions, is_the_same)) edit_expressions({other}, kept);
      }
    }
    return rewritten_source(tokens_, changes_);
  }

  std::map<std::size_t, std::vector<std::string>> labels;  // Of the accesses for whose sake each line may change.

 private:
  void note(std::size_t line, const WantedHint& hint) {
    if (!contains(labels[line], hint.label)) labels[line].push_back(hint.label);
  }

  void edit_expressions(const std::vector<AccessExpression>& expressions, const WantedHint& hint) {
    const Access& access = hint.access;
    const bool avoids_intrinsic = are_merged_or_hoisted(tokens_, expressions);
    for (const AccessExpression& one : expressions) {
      // The compiler would make a plain load through a restricted pointer non-coherent.
      const bool becomes_nc = access.loads() && one.pointer.is_restricted && !hint.buffer_is_written;
      const bool is_plain = access.policy.modifiers.empty() && !becomes_nc;
      ExpressionEdit& edit =
          changes_.expressions.try_emplace(one.range, ExpressionEdit{.expression = one}).first->second;
      (access.loads() ? edit.load : edit.store) = is_plain ? "" : functions_.name_for(hint, one.type, avoids_intrinsic);
      const std::size_t last = one.stores && !one.is_call ? tokens_.next(one.range.end, "; ,") : one.range.end - 1;
      for (std::size_t i = one.range.first; i <= last; ++i) note(tokens_[i].line, hint);
      if (const auto bound = loaded_loop_bound(tokens_, one.range.first); bound && !is_plain) {
        changes_.loop_bounds.insert(*bound);
        note(tokens_[bound->first].line, hint);
      }
    }
  }

  bool edit_asm_string(TokenRange range, const WantedHint& hint) {
    std::map<std::size_t, std::string> found;
    for (std::size_t i = range.first; i < range.end; ++i) {
      if (!tokens_[i].text.starts_with('"') || !tokens_.is(tokens_[i].parent - 1, "asm __asm__ volatile __volatile__"))
        continue;
      if (std::string text = ptx_with_policy(tokens_[i].text, hint.access); !text.empty()) found[i] = text;
    }
    if (found.size() != 1 || !changes_.strings.insert(*found.begin()).second) return false;
    note(tokens_[found.begin()->first].line, hint);
    return true;
  }

  // Its instruction is long, so the asm statement often has it in several literals.
  bool edit_bulk_copy(TokenRange range, const WantedHint& hint) {
    std::map<std::size_t, std::string> found;
    int statements = 0;
    for (std::size_t open = range.first; open < range.end; ++open) {
      if (!tokens_.is(open, "(") || !tokens_.is(open - 1, "asm __asm__ volatile __volatile__")) continue;
      std::vector<std::string> pieces;
      for (std::size_t i = open + 1; tokens_[i].text.starts_with('"'); ++i)
        pieces.emplace_back(tokens_[i].text.substr(1, tokens_[i].text.size() - 2));
      const std::vector<std::string> changed = with_bulk_hint(pieces, hint.access.policy, "policy");
      statements += changed.empty() ? 0 : 1;
      for (std::size_t i = 0; i < changed.size(); ++i) found[open + 1 + i] = formatted(R"("{}")", changed[i]);
    }
    if (statements != 1) return false;
    // Another access of the same statement, as in a helper, may want another hint.
    const auto clashes = [&](const auto& literal) {
      return changes_.strings.contains(literal.first) && changes_.strings.at(literal.first) != literal.second;
    };
    if (std::ranges::any_of(found, clashes)) return false;
    changes_.strings.insert(found.begin(), found.end());
    for (const auto& literal : found) note(tokens_[literal.first].line, hint);
    return true;
  }

  bool edit_ptx_line(const WantedHint& hint) {
    std::size_t start = 0;
    for (std::size_t line = 1; line < hint.line && start < text_.size(); ++line)
      start = std::min(text_.find('\n', start), text_.size() - 1) + 1;
    const std::size_t length = std::min(text_.find('\n', start), text_.size()) - start;
    const std::string old = text_.substr(start, length);
    const std::string line = hint.is_bulk ? joined(with_bulk_hint({old}, hint.access.policy, "policy"), "")
                                          : ptx_with_policy(old, hint.access);
    if (line.empty() || hint.line == 0) return false;
    text_.replace(start, length, line);
    note(hint.line, hint);
    return true;
  }

  std::string text_;
  bool is_ptx_;
  SourceTokens tokens_;
  HintFunctions& functions_;
  SourceChanges changes_;
  std::vector<std::pair<const WantedHint*, AccessExpression>> edited_loads_;
};

std::string bulk_advice(const Policy& policy, const std::string& pointer) {
  const std::string what = "the bulk copy" + (pointer.empty() ? "" : " of " + pointer);
  const std::string create = bulk_createpolicy(policy, "policy");
  if (create.empty()) return formatted("take .L2::cache_hint and its operand off {}", what);
  return formatted("give {} .L2::cache_hint, with the last operand that this makes: {}", what, create);
}

std::string advice_for(const WantedHint& hint, bool is_ptx, HintFunctions& functions) {
  const Access& access = hint.access;
  const std::string pointer = hint.pointer.empty() && hint.argument ? formatted("arg{}", *hint.argument) : hint.pointer;
  if (hint.is_bulk) return bulk_advice(access.policy, pointer);
  const std::string what = formatted("the {}{}{}", access.does().name, pointer.empty() ? "" : " of ", pointer);
  if (is_ptx || (access.op != Op::load && access.op != Op::store)) {
    const std::string create = ptx_createpolicy(access, "policy");
    return formatted("write {} as {}{}", what, ptx_instruction(access),
                     create.empty() ? "" : ", with the operand that this makes: " + create);
  }
  // Any type of the access's width gives the same function.
  const char* type = access.type.bytes() <= 16 ? "float4" : "";
  return formatted("use {}({}) for {}{}", functions.name_for(hint, type, false), access.loads() ? "p" : "p, value",
                   what, hint.is_in_source ? ", in this line or in the function or macro that it calls" : "");
}

// False if an edit could not be worked out.
bool add_file_edits(const std::string& file, const std::vector<WantedHint>& wanted, HintFunctions& functions,
                    SourceEdits& result) {
  const bool is_source = std::ranges::find(wanted, file, &WantedHint::file)->is_in_source;
  std::string text;
  try {
    if (is_source) text = read_file(file, most_edited_file_bytes);
  } catch (const std::system_error&) {
    text.clear();  // The advice does not need the source.
  }
  // A byte order mark would be an error after the functions.
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  const bool is_ptx = is_source && lowercase(file).ends_with(".ptx");
  // Numba and the like have no intrinsics, and their lines must not be read as C++.
  const bool is_python = file.ends_with(".py");
  FileEditor editor(text, is_ptx, functions);
  std::map<std::size_t, Tuning::Edit> edits;
  for (const WantedHint& hint : wanted) {
    if (hint.file != file || (!is_python && editor.edit(hint))) continue;
    Tuning::Edit& edit = edits[hint.line];
    edit.advice += (edit.advice.empty() ? "" : "; ") + advice_for(hint, is_ptx || is_python, functions);
    edit.accesses.push_back(hint.label);
  }
  const bool is_complete = edits.empty();
  const std::string& edited = result.edited_files[file] = editor.finish();
  for (const auto& [line, labels] : editor.labels)
    edits[line].accesses.insert(edits[line].accesses.begin(), labels.begin(), labels.end());
  const std::vector<std::string> before = split(text, '\n');
  const std::vector<std::string> after = split(edited, '\n');
  for (auto& [line, edit] : edits) {
    edit.file = file;
    edit.line = line;
    if (line - 1 < before.size()) edit.before = before[line - 1];
    const bool changes = line - 1 < after.size() && after[line - 1] != edit.before;
    if (changes && edit.advice.empty()) edit.after = after[line - 1];
    if (changes && !edit.advice.empty()) edit.advice = formatted("write `{}`, and {}", after[line - 1], edit.advice);
    if (changes || !edit.advice.empty()) result.edits.push_back(edit);
  }
  return is_complete;
}

}  // namespace

SourceEdits source_edits(const std::vector<WantedHint>& wanted, Intrinsics intrinsics) {
  SourceEdits result;
  HintFunctions functions(intrinsics);
  std::set<std::string> files;
  for (const WantedHint& hint : wanted) files.insert(hint.file);
  bool is_complete = true;
  for (const std::string& file : files) is_complete &= add_file_edits(file, wanted, functions, result);
  if (!is_complete) result.edited_files.clear();
  result.functions = functions.definitions();
  return result;
}

}  // namespace cacheprobe::code
