#include "policy/access.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

std::string slot_text(Slot slot) {
  constexpr std::array texts{"cache operator", "`.nc`", "`L1::` priority", "`L2::` prefetch size"};
  return texts.at(static_cast<std::size_t>(slot));
}

// `word` is in lower case.
const Modifier* find_modifier(const std::string& word) {
  for (const Modifier& row : policy_table()) {
    if (word == lowercase(row.name) || contains(row.intrinsics, word) || contains(row.intrinsics, "__" + word)) {
      return &row;
    }
  }
  return nullptr;
}

std::optional<Op> op_in_spelling(std::string_view word) {
  if (word.starts_with("__")) word.remove_prefix(2);
  if (word.starts_with("ld")) return Op::load;
  if (word.starts_with("st")) return Op::store;
  return std::nullopt;
}

void check_pair(const Modifier& a, const Modifier& b) {
  if (&a != &b && a.slot == b.slot) {
    throw InputError(formatted("PTX allows one {}, and `{}` and `{}` are two; to compare them, write a list",
                               slot_text(a.slot), a.name, b.name));
  }
  if (contains(a.excludes_slots, b.slot)) {
    throw InputError(formatted("PTX forbids a {} (`{}`) together with an {} (`{}`); keep one of them",
                               slot_text(a.slot), a.name, slot_text(b.slot), b.name));
  }
  if (contains(a.excludes, b.name)) {
    throw InputError(formatted("PTX forbids `.{}` together with `.{}`; keep one of them", b.name, a.name));
  }
}

}  // namespace

std::string Policy::name() const {
  std::vector<std::string> names;
  names.reserve(modifiers.size());
  for (const Modifier* modifier : modifiers) names.push_back(modifier->name);
  return names.empty() ? "default" : joined(names, ".");
}

bool Policy::has(std::string_view modifier) const {
  return std::any_of(modifiers.begin(), modifiers.end(), [&](const Modifier* row) { return row->name == modifier; });
}

Policy parse_policy(std::string_view text) {
  if (text.find_first_not_of(". \t") == std::string_view::npos) {
    throw InputError("the policy is empty; write \"default\" for a plain access");
  }
  Policy policy;
  for (const std::string& typed : split(text, '.')) {
    const std::string word = lowercase(typed);
    if (word.empty() || word == "default" || word == "global") continue;
    const Modifier* row = find_modifier(word);
    if (row == nullptr && word != "ld" && word != "st") {
      std::vector<std::string> known = names_in(policy_table());
      known.insert(known.begin(), "default");
      throw InputError(formatted("unknown policy `{}`: {}", typed, suggestion(typed, known)));
    }
    if (const std::optional<Op> op = op_in_spelling(word)) policy.spelled_for = op;
    if (row != nullptr && !contains(policy.modifiers, row)) policy.modifiers.push_back(row);
  }
  std::sort(policy.modifiers.begin(), policy.modifiers.end());  // The table is in PTX's order.
  for (const Modifier* a : policy.modifiers) {
    for (const Modifier* b : policy.modifiers) check_pair(*a, *b);
  }
  return policy;
}

bool stays_in_l1(const Policy& policy) {
  const bool bypasses = (policy.has("cg") && !policy.has("nc")) || policy.has("cv");
  return !bypasses && !policy.has("lu") && !policy.has("L1::no_allocate");
}

bool evicts_first(const Policy& policy) {
  return policy.has("cs") || policy.has("lu") || policy.has("L1::evict_first") || policy.has("L1::no_allocate");
}

void check_legal(const Access& access) {
  const Op other = access.op == Op::load ? Op::store : Op::load;
  const std::string fix = formatted("set op = \"{}\" or pick another policy", name_of(other));
  for (const Modifier* row : access.policy.modifiers) {
    if (!(access.op == Op::load ? row->on_loads : row->on_stores)) {
      throw InputError(formatted("PTX forbids `.{}` on a {}; {}", row->name, name_of(access.op), fix));
    }
    if (row->slot == Slot::non_coherent && access.addressing == Addressing::generic) {
      throw InputError("PTX has `.nc` only as ld.global.nc; set addressing = \"global\" or pick another policy");
    }
  }
  if (access.policy.spelled_for == other) {
    throw InputError(
        formatted("the policy is spelled as a {} but the stream is a {}; {}", name_of(other), name_of(access.op), fix));
  }
}

std::string unsupported_reason(const Access& access, int arch) {
  for (const Modifier* row : access.policy.modifiers) {
    if (arch < row->least_arch) return formatted("{} needs sm_{} or later", row->name, row->least_arch);
  }
  if (arch < access.type.least_arch()) {
    return formatted("a {}-byte access ({}) needs sm_{} or later", access.type.bytes(), access.type.name,
                     access.type.least_arch());
  }
  return "";
}

std::string ptx_instruction(const Access& access) {
  std::string text = access.op == Op::load ? "ld" : "st";
  if (access.addressing == Addressing::global) text += ".global";
  if (!access.policy.modifiers.empty()) text += "." + access.policy.name();
  return text + "." + access.type.name;
}

std::string sass_opcode(const Access& access) {
  return std::string(access.op == Op::load ? "LD" : "ST") + (access.addressing == Addressing::global ? "G" : "");
}

std::set<std::string> sass_policy_modifiers(const Policy& policy, int arch) {
  const bool turing = arch < 80;
  std::set<std::string> words;
  for (const Modifier* row : policy.modifiers) {
    if (policy.has(row->implied_by)) continue;
    for (const std::string& word : split(turing ? row->sass_turing : row->sass_ampere, '.')) {
      if (!word.empty()) words.insert(word);
    }
  }
  // Before sm_80 every access names a scope, and a weak one says SYS.
  if (turing && !words.contains("STRONG")) words.insert("SYS");
  return words;
}

}  // namespace cacheprobe
