#include "code/audit/query.h"

#include <limits>
#include <utility>

#include "core/policy/policy.h"
#include "core/support/decimal.h"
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

std::vector<std::string> description_words() {
  std::vector<std::string> known;
  for (const Modifier& row : policy_table()) {
    if (!row.fences()) known.push_back(row.name);
  }
  for (const auto& term : plain_terms()) known.push_back(term.first);
  known.insert(known.end(), {"default", "line:N", "exactly:N", "at-least:N", "at-most:N"});
  return known;
}

// None for a word that is no policy.
std::optional<Term> policy_term(const std::string& word) try {
  const Policy policy = parse_policy(word);
  if (policy.fences())
    throw InputError(formatted("`{}` cannot be asked for, as its access looks like a relaxed one of that scope", word));
  std::vector<std::string> wanted;
  for (const Modifier* row : policy.modifiers) {
    if (!policy.has(row->implied_by)) wanted.push_back(row->name);
  }
  if (wanted.empty() && lowercase(word) == "default") wanted.emplace_back("default");
  return Term{"", [wanted, op = policy.spelled_for](const AccessFacts& facts) {
                const auto has = [&](const std::string& name) { return contains(facts.modifiers, name); };
                return (!op || facts.op == name_of(*op)) && std::ranges::all_of(wanted, has);
              }};
} catch (const InputError& error) {
  if (!std::string_view(error.what()).starts_with("unknown")) throw;
  return std::nullopt;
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

std::vector<std::string> words_of_description(std::string text) {
  for (const char separator : {',', '\t'}) std::replace(text.begin(), text.end(), separator, ' ');
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

// The verdicts come first. After one of them, `guarded` is the word of a description.
Allowance parse_allowance(const std::string& text) {
  const std::vector<std::string> words = words_of_description(text);
  Allowance allowance;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    const std::optional<Verdict> verdict = named<Verdict>(lowercase(*word));
    if (!verdict || verdict == Verdict::unchecked || (verdict == Verdict::guarded && word != words.begin())) break;
    allowance.verdicts.push_back(*verdict);
  }
  if (allowance.verdicts.empty()) {
    const std::string first = words.empty() ? "" : words.front();
    throw InputError(
        formatted("--allow: `{}`: {}{}", first,
                  suggestion(first, {"modifier_lost", "hoisted", "merged", "narrowed", "removed", "invalid_hint"}),
                  words.size() > 1 ? "\nThe verdict comes first, as in \"hoisted line:27\"." : ""));
  }
  if (word != words.end() && allowance.accesses.emplace(joined({word, words.end()}, " ")).has_count())
    throw InputError(formatted("--allow: `{}`: it takes no count; name an argument or a line", text));
  return allowance;
}

}  // namespace

AccessQuery::AccessQuery(std::string_view text) : text_(trimmed(text)) {
  for (const std::string& word : words_of_description(text_)) {
    if (!add_count(word)) add(word);
  }
  if (conditions_.empty() && selectors_.empty())
    throw InputError("describe an access, as in \"128-bit .nc load in-loop\"");
  if (most_ ? least_ > most_ : least_ == 0)
    throw InputError(formatted("`{}` has a count that {} kernel meets", text_, most_ ? "no" : "every"));
}

bool AccessQuery::add_count(const std::string& word) {
  const std::string bound = lowercase(word.substr(0, word.find(':') + 1));
  if (!contains(std::array{"exactly:", "at-least:", "at-most:"}, bound)) return false;
  const std::string digits = word.substr(bound.size());
  const std::optional<int> count = only_digits(digits) ? leading_integer<int>(digits) : std::nullopt;
  if (!count) throw InputError(formatted("`{}` needs a number of instructions, as in {}4", word, bound));
  const bool had_least = bound != "at-most:" && std::exchange(least_, count).has_value();
  const bool had_most = bound != "at-least:" && std::exchange(most_, count).has_value();
  if (had_least || had_most) throw InputError(formatted("`{}` has more than one count", text_));
  return true;
}

void AccessQuery::add(const std::string& word) {
  const bool negated = lowercase(word).starts_with("not-");
  const std::string bare = negated ? word.substr(std::string_view("not-").size()) : word;
  const auto note_kind = [&](const std::string& kind) {
    if (!negated && !kinds_.insert(kind).second)
      throw InputError(
          formatted("`{}` names more than one {}, so no access can match; give each its own", text_, kind));
  };
  const auto plain = plain_terms().find(lowercase(bare));
  const std::optional<Term> term = plain != plain_terms().end() ? plain->second : policy_term(bare);
  if (!term) {
    const std::optional<AccessSelector> selector = AccessSelector::parse(bare);
    if (!selector) throw InputError(formatted("unknown word `{}`: {}", bare, suggestion(bare, description_words())));
    if (selector->is_line()) note_kind("line");
    selectors_.emplace_back(*selector, !negated);
    return;
  }
  if (!term->kind.empty()) note_kind(term->kind);
  if (!negated && term->kind.empty()) static_cast<void>(parse_policy(policies_ += "." + bare));
  conditions_.emplace_back(
      [negated, holds = term->holds](const AccessFacts& facts) { return holds(facts) != negated; });
}

void AccessQuery::check_is_about(const NamedAudits& kernels) const {
  int arguments = 0;
  for (const auto& [selector, must_hold] : selectors_) {
    selector.check_is_in(kernels, description_words());
    if (must_hold && !selector.is_line()) ++arguments;
  }
  // This comes last, as one of two names is more likely a misspelt word.
  if (arguments > 1) throw InputError(formatted("`{}` names more than one argument; give each its own", text_));
}

Matches AccessQuery::matches_in(const KernelAudit& audit) const {
  constexpr int unbounded = std::numeric_limits<int>::max();
  Matches found{.doubt = audit.unseen};
  int in_doubt = 0;
  for (const AccessAudit& access : audit.accesses) {
    std::optional<std::string> doubt = access.facts->count > 0 ? doubt_about(access, audit) : std::nullopt;
    if (!doubt && access.verdict == Verdict::unchecked)
      doubt = access.reason.empty() ? "it is unchecked" : access.reason;
    if (may_be_in_another_lines(access, audit))
      doubt = formatted("the {} at {} is part of another line's instruction", access.facts->op, access.facts->source);
    if (!doubt) continue;
    if (doubt->empty()) {
      found.count += access.facts->count;
      if (found.first == nullptr) found.first = &access;
    } else {
      found.doubt = *doubt;
      in_doubt += std::max(1, access.facts->count);
    }
  }
  const int at_most = audit.unseen.empty() ? found.count + in_doubt : unbounded;
  const int least = least_.value_or(most_ ? 0 : 1);
  const int most = most_.value_or(unbounded);
  if (found.count >= least && at_most <= most) found.fits = true;
  if (at_most < least || found.count > most) found.fits = false;
  return found;
}

bool AccessQuery::describes(const AccessFacts& facts, const KernelAudit& audit) const {
  return doubt_about({.ptx = "", .facts = facts}, audit) == "";
}

std::optional<std::string> AccessQuery::doubt_about(const AccessAudit& access, const KernelAudit& audit) const {
  const AccessFacts& facts = *access.facts;
  // Spills and the library's tables are no accesses that the user wrote, so they count only where they are named.
  if (facts.space == "local" ? !kinds_.contains("space") : facts.library && !kinds_.contains("author"))
    return std::nullopt;
  const std::vector<AccessFacts> readings = readings_of(facts);
  const auto holding = std::ranges::count_if(readings, [this](const AccessFacts& reading) {
    return std::ranges::all_of(conditions_, [&](const Condition& holds) { return holds(reading); });
  });
  if (holding == 0) return std::nullopt;
  std::string doubt =
      holding < std::ssize(readings) ? formatted("the cache hint of {} cannot be read", access.sass) : "";
  for (const auto& [selector, must_hold] : selectors_) {
    const std::optional<bool> holds = selector.holds_of(facts, audit);
    if (holds == !must_hold) return std::nullopt;
    if (holds) continue;
    const char* unknown = selector.is_line() ? "line" : (facts.argument.empty() ? "argument" : "argument's name");
    doubt = formatted("the {} of {}{} is not known", unknown, access.sass,
                      facts.source.empty() ? "" : " at " + facts.source);
  }
  return doubt;
}

// ptxas gives an instruction that serves two lines to one of them, which must not hide the other from a gate.
bool AccessQuery::may_be_in_another_lines(const AccessAudit& access, const KernelAudit& audit) const {
  const AccessFacts& facts = *access.facts;
  const bool names_a_line = std::ranges::any_of(selectors_, [](const auto& each) { return each.first.is_line(); });
  if (!names_a_line || facts.count > 0 || access.verdict == Verdict::removed) return false;
  return std::ranges::any_of(audit.accesses, [&](const AccessAudit& other) {
    if (other.facts->count == 0 || other.facts->op != facts.op || other.facts->argument != facts.argument) return false;
    AccessAudit moved = other;
    moved.facts->source = facts.source;
    return doubt_about(moved, audit) && !doubt_about(other, audit) &&
           std::ranges::none_of(audit.accesses, [&](const AccessAudit& own) {
             return own.facts->source == facts.source && own.facts->argument == facts.argument &&
                    own.sass == other.sass && own.facts->count > 0;
           });
  });
}

bool Allowance::excuses(const AccessAudit& access, const KernelAudit& audit) const {
  return contains(verdicts, access.verdict) && (!accesses || accesses->describes(*access.facts, audit));
}

std::vector<Allowance> parse_allowances(std::string_view text) {
  std::vector<Allowance> allowances;
  for (const std::string& part : split(text, ',')) {
    if (part.empty()) continue;
    allowances.push_back(parse_allowance(part));
    if (allowances.back().accesses.has_value() != allowances.front().accesses.has_value())
      throw InputError(
          formatted("--allow: `{}` leaves it open which verdicts the words are for; write \"hoisted merged line:27\" "
                    "for both, or "
                    "give --allow twice",
                    text));
  }
  if (allowances.empty()) throw InputError("--allow: name a verdict, as in hoisted");
  return allowances;
}

}  // namespace cacheprobe::code
