#pragma once

#include <functional>
#include <set>

#include "core/result/audit.h"

namespace cacheprobe::code {

struct Matches {
  int count = 0;  // It counts the instructions that are sure to match.
  const AccessAudit* first = nullptr;
  std::string doubt = {};  // Why there may be more; empty if there are not.
};

// Some words that pick accesses, as in "128-bit .nc load in-loop". All of them must hold.
class AccessQuery {
 public:
  // Throws InputError.
  explicit AccessQuery(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  // An access that has no instruction left is never among them.
  [[nodiscard]] Matches matches_in(const KernelAudit& audit) const;

 private:
  void add(const std::string& word);
  [[nodiscard]] bool holds_of(const AccessFacts& facts) const;

  std::string text_;
  std::vector<std::function<bool(const AccessFacts&)>> conditions_;
  std::set<std::string> kinds_;  // The kinds that its words have named so far.
  std::string policies_;         // Its words that are policies, joined into one that PTX must allow.
};

}  // namespace cacheprobe::code
