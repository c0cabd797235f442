#include "core/policy/policy.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

std::string slot_text(Slot slot) {
  constexpr std::array texts{"memory ordering", "cache operator",      "`.nc`", "`L1::` priority", "prefetch level",
                             "`L2::` priority", "`L2::` prefetch size"};
  return texts.at(static_cast<std::size_t>(slot));
}

constexpr std::array scoped_orderings{"relaxed", "acquire", "release", "acq_rel"};

// The word among them that wants a scope; empty if there is none.
std::string scoped_ordering_in(const std::vector<std::string>& words) {
  std::string found;
  for (const char* ordering : scoped_orderings) {
    if (!contains(words, ordering)) continue;
    if (!found.empty()) {
      throw InputError(formatted(
          "PTX allows one memory ordering, and `{}` and `{}` are two; to compare them, write a list", found, ordering));
    }
    found = ordering;
  }
  return found;
}

// `word` is in lower case. A scope such as "gpu" finds the row "relaxed.gpu", or that of another `ordering`.
const Modifier* find_modifier(const std::string& word, const std::string& ordering) {
  const std::string scoped = (ordering.empty() ? "relaxed" : ordering) + "." + word;
  for (const Modifier& row : policy_table()) {
    if (word == lowercase(row.name) || scoped == row.name || contains(row.intrinsics, word) ||
        contains(row.intrinsics, "__" + word)) {
      return &row;
    }
  }
  return nullptr;
}

// The operation whose opcode has this word, as "cp.async" has "async", or whose intrinsic it is, as `__ldcg` is.
std::optional<Op> op_in_spelling(std::string_view word, bool is_intrinsic) {
  if (is_intrinsic && word.starts_with("__")) word.remove_prefix(2);
  for (const Operation& row : operations) {
    if (is_intrinsic ? word.starts_with(row.ptx) : contains(split(row.ptx, '.'), word)) return named<Op>(row.name);
  }
  return std::nullopt;
}

std::string clash_between(const Modifier& a, const Modifier& b) {
  if (&a != &b && a.slot == b.slot) {
    return formatted("PTX allows one {}, and `{}` and `{}` are two; to compare them, write a list", slot_text(a.slot),
                     a.name, b.name);
  }
  if (contains(a.excludes, b.name) || (contains(a.excludes_slots, b.slot) && b.slot == Slot::non_coherent))
    return formatted("PTX forbids `.{}` together with `.{}`; keep one of them", b.name, a.name);
  if (!contains(a.excludes_slots, b.slot)) return "";
  return formatted("PTX forbids a {} (`{}`) together with {} {} (`{}`); keep one of them", slot_text(a.slot), a.name,
                   slot_text(b.slot).starts_with('`') ? "an" : "a", slot_text(b.slot), b.name);
}

// Some words mean nothing without another.
void check_companions(const std::vector<std::string>& words, const Policy& policy) {
  const Modifier* ordering = policy.in(Slot::ordering);
  const bool scoped = ordering != nullptr && ordering->name != "volatile";
  if (const std::string named = scoped_ordering_in(words); named.empty() == scoped) {
    throw InputError(formatted("PTX wants `{0}` and a scope together: {0}.cta, {0}.cluster, {0}.gpu or {0}.sys",
                               scoped ? "relaxed" : named));
  }
  if (contains(words, "l2::cache_hint") && policy.in(Slot::l2_priority) == nullptr)
    throw InputError("name the hint's priority, as in L2::evict_last; its createpolicy is made for you");
}

}  // namespace

std::string Policy::name() const {
  return modifiers.empty() ? "default" : joined(transformed(modifiers, &Modifier::name), ".");
}

bool Policy::has(std::string_view modifier) const {
  return std::any_of(modifiers.begin(), modifiers.end(), [&](const Modifier* row) { return row->name == modifier; });
}

const Modifier* Policy::in(Slot slot) const {
  const auto found = std::ranges::find(modifiers, slot, &Modifier::slot);
  return found != modifiers.end() ? *found : nullptr;
}

bool Policy::is_coherent() const {
  const Modifier* ordering = in(Slot::ordering);
  return ordering != nullptr && !ordering->name.ends_with(".cta");
}

Policy parse_policy(std::string_view text) {
  if (text.find_first_not_of(". \t") == std::string_view::npos)
    throw InputError("the policy is empty; write \"default\" for a plain access");
  constexpr std::array no_modifiers{"", "default", "global", "weak", "l2::cache_hint"};
  const std::vector<std::string> words = split(lowercase(text), '.');
  const std::string ordering = scoped_ordering_in(words);
  Policy policy;
  for (const std::string& typed : split(text, '.')) {
    const std::string word = lowercase(typed);
    if (word == ordering) continue;
    const Modifier* row = find_modifier(word, ordering);
    const std::optional<Op> op = op_in_spelling(word, row != nullptr);
    if (row == nullptr && !op && !contains(no_modifiers, word) && !(word == "shared" && contains(words, "async"))) {
      std::vector<std::string> known = names_in(policy_table());
      known.insert(known.begin(), "default");
      throw InputError(formatted("unknown policy `{}`: {}", typed, suggestion(typed, known)));
    }
    if (op && word != "cp") policy.spelled_for = op;  // PTX has several kinds of cp.
    if (row != nullptr && !contains(policy.modifiers, row)) policy.modifiers.push_back(row);
  }
  std::sort(policy.modifiers.begin(), policy.modifiers.end());  // The table is in PTX's order.
  if (const std::string clash = clash_in(policy); !clash.empty()) throw InputError(clash);
  check_companions(words, policy);
  return policy;
}

std::string clash_in(const Policy& policy) {
  for (const Modifier* a : policy.modifiers) {
    for (const Modifier* b : policy.modifiers) {
      if (std::string clash = clash_between(*a, *b); !clash.empty()) return clash;
    }
  }
  return "";
}

std::vector<Policy> all_combinations() {
  std::vector<Policy> policies(1);
  for (const Modifier& row : policy_table()) {
    if (row.fences()) continue;
    for (std::size_t i = 0, known = policies.size(); i < known; ++i) {
      if (policies[i].in(row.slot) != nullptr) continue;
      Policy longer = policies[i];
      longer.modifiers.push_back(&row);
      policies.push_back(std::move(longer));
    }
  }
  std::ranges::stable_sort(policies, {}, [](const Policy& policy) { return policy.modifiers.size(); });
  return policies;
}

bool stays_in_l1(const Policy& policy) {
  const bool bypasses = policy.is_coherent() || (policy.has("cg") && !policy.has("nc")) || policy.has("cv");
  return !bypasses && !policy.has("lu") && !policy.has("L1::no_allocate");
}

bool evicts_first(const Policy& policy) {
  return policy.has("cs") || policy.has("lu") || policy.has("L1::evict_first") || policy.has("L1::no_allocate");
}

}  // namespace cacheprobe::inline core
