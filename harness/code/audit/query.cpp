#include "code/audit/query.h"

#include "core/policy/policy.h"
#include "core/support/error.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

using Condition = std::function<bool(const AccessFacts&)>;

// A query has one word of each kind, since two would leave nothing to match, and --forbid nothing to catch.
struct Term {
  std::string kind;
  Condition holds;
};

const std::map<std::string, Term>& plain_terms() {
  static const std::map<std::string, Term> terms = [] {
    std::map<std::string, Term> all{{"in-loop", {"place", [](const AccessFacts& f) { return f.in_loop; }}},
                                    {"guarded", {"guard", [](const AccessFacts& f) { return f.guarded; }}},
                                    {"library", {"author", [](const AccessFacts& f) { return f.library; }}}};
    for (const std::string op : access_ops) all[op] = {"operation", [op](const AccessFacts& f) { return f.op == op; }};
    for (const std::string space : {"global", "generic", "local"})
      all[space] = {"space", [space](const AccessFacts& f) { return f.space == space; }};
    for (int bytes = 1; bytes <= 32; bytes *= 2)
      all[formatted("{}-bit", 8 * bytes)] = {"width", [bytes](const AccessFacts& f) { return f.bytes == bytes; }};
    return all;
  }();
  return terms;
}

Term policy_term(const std::string& word) try {
  const Policy policy = parse_policy(word);
  std::vector<std::string> wanted;
  for (const Modifier* row : policy.modifiers) {
    if (!policy.has(row->implied_by)) wanted.push_back(row->name);
  }
  if (wanted.empty() && lowercase(word) == "default") wanted.emplace_back("default");
  return {"", [wanted, op = policy.spelled_for](const AccessFacts& facts) {
            const auto has = [&](const std::string& name) { return contains(facts.modifiers, name); };
            return (!op || facts.op == name_of(*op)) && std::ranges::all_of(wanted, has);
          }};
} catch (const InputError& error) {
  if (!std::string_view(error.what()).starts_with("unknown")) throw;
  std::vector<std::string> known = names_in(policy_table());
  for (const auto& term : plain_terms()) known.push_back(term.first);
  throw InputError(formatted("unknown word `{}`: {}", word, suggestion(word, known)));
}

// All that the facts could be, if their hint were known.
std::vector<AccessFacts> readings_of(const AccessFacts& facts) {
  std::vector<AccessFacts> readings{facts};
  for (const Modifier& row : policy_table()) {
    if (row.slot != Slot::l2_priority || !contains(facts.modifiers, unknown_hint)) continue;
    std::erase(readings.emplace_back(facts).modifiers, "default");
    readings.back().modifiers.push_back(row.name);
  }
  return readings;
}

}  // namespace

AccessQuery::AccessQuery(std::string_view text) : text_(trimmed(text)) {
  std::string spaced = text_;
  for (const char separator : {',', '\t'}) std::replace(spaced.begin(), spaced.end(), separator, ' ');
  for (const std::string& word : split(spaced, ' ')) {
    if (!word.empty()) add(word);
  }
  if (conditions_.empty()) throw InputError("describe an access, as in \"128-bit .nc load in-loop\"");
}

void AccessQuery::add(const std::string& word) {
  const bool negated = lowercase(word).starts_with("not-");
  const std::string bare = negated ? word.substr(std::string_view("not-").size()) : word;
  const auto plain = plain_terms().find(lowercase(bare));
  const Term term = plain != plain_terms().end() ? plain->second : policy_term(bare);
  if (!negated && !term.kind.empty() && !kinds_.insert(term.kind).second)
    throw InputError(
        formatted("`{}` names more than one {}, so no access can match; give each its own", text_, term.kind));
  if (!negated && term.kind.empty()) static_cast<void>(parse_policy(policies_ += "." + bare));
  conditions_.emplace_back([negated, holds = term.holds](const AccessFacts& facts) { return holds(facts) != negated; });
}

Matches AccessQuery::matches_in(const KernelAudit& audit) const {
  Matches found{.doubt = audit.unseen};
  for (const AccessAudit& access : audit.accesses) {
    const std::vector<AccessFacts> readings = readings_of(*access.facts);
    const auto holding = std::ranges::count_if(readings, [this](const AccessFacts& facts) { return holds_of(facts); });
    if (holding == std::ssize(readings)) {
      found.count += access.facts->count;
      if (found.first == nullptr) found.first = &access;
    } else if (holding > 0) {
      found.doubt = formatted("the cache hint of {} cannot be read", access.sass);
    } else if (access.verdict == Verdict::unchecked) {
      found.doubt = access.reason;
    }
  }
  return found;
}

bool AccessQuery::holds_of(const AccessFacts& facts) const {
  // Spills and the library's tables are no accesses that the user wrote, so they count only where they are named.
  const bool is_considered =
      facts.space == "local" ? kinds_.contains("space") : !facts.library || kinds_.contains("author");
  return facts.count > 0 && is_considered &&
         std::ranges::all_of(conditions_, [&](const Condition& holds) { return holds(facts); });
}

}  // namespace cacheprobe::code
