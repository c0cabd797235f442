#pragma once

#include <functional>

#include "code/audit/audit.h"

namespace cacheprobe::code {

struct Matches {
  int count = 0;  // Of the instructions that are sure to match.
  const AccessAudit* first = nullptr;
  std::string doubt;  // Why there may be more; empty if there are not.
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
  std::set<std::string> kinds_;  // Of the words so far.
  std::string policies_;         // Those of them that are policies, as one. PTX must allow it.
};

}  // namespace cacheprobe::code
