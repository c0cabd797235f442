#include "code/audit/function_point.h"

#include "core/support/text.h"
#include "cuda/cubin.h"

namespace cacheprobe::code {
namespace {

// Makes one row of accesses that are alike, as unrolled ones are, and takes the worst verdict as the function's.
KernelAudit summed_up(KernelAudit found, const std::vector<Verdict>& allowed) {
  KernelAudit audit{.verdict = Verdict::ok, .unseen = found.unseen};
  std::map<std::string, std::size_t> places;
  for (AccessAudit& access : found.accesses) {
    const AccessFacts& facts = *access.facts;
    const std::string key =
        formatted("{} {} {} {} {} {} {} {} {} {} {}", access.ptx, access.sass, access.hint, access.reason, facts.source,
                  facts.argument, access.array, facts.library, facts.in_loop, facts.guarded, facts.count);
    if (access.verdict > audit.verdict && !contains(allowed, access.verdict)) {
      audit.verdict = access.verdict;
      audit.reason =
          formatted("{}{}: {}", access.ptx, facts.source.empty() ? "" : " at " + facts.source, access.reason);
    }
    if (const auto [place, is_new] = places.emplace(key, audit.accesses.size()); is_new) {
      audit.accesses.push_back(std::move(access));
    } else {
      audit.accesses[place->second].facts->count += facts.count;
      audit.accesses[place->second].facts->inputs |= facts.inputs;
    }
  }
  return audit;
}

void check_query(const AccessQuery& query, bool required, PointResult& point) {
  const Matches found = query.matches_in(point.audit);
  CheckedExpectation checked{{(required ? "require " : "forbid ") + query.text(), {}, {}, {}, {}}, Outcome::pass, ""};
  if (found.first == nullptr && !found.doubt.empty()) {
    checked.outcome = required ? Outcome::fail : Outcome::skipped;
    checked.reason = formatted("no access is known to be `{}`, but {}", query.text(), found.doubt);
  } else if (found.first == nullptr && required) {
    checked.outcome = Outcome::fail;
    checked.reason = formatted("no access is `{}`", query.text());
  } else if (found.first != nullptr && !required) {
    const std::string& source = found.first->facts->source;
    checked.outcome = Outcome::fail;
    checked.reason = formatted("{}{} is `{}`", found.first->sass, source.empty() ? "" : " at " + source, query.text());
  }
  if (checked.outcome != Outcome::pass) {
    point.reasons.push_back(checked.reason);
    point.status = std::max(point.status, checked.outcome == Outcome::fail ? Status::fail : Status::skipped);
  }
  point.expectations.push_back(std::move(checked));
}

PointResult point_of_code(const std::string& label, KernelAudit audit) {
  PointResult point;
  point.params = {{"kernel", label}};
  point.method = Method::audit_only;
  if (audit.verdict != Verdict::ok) point.reasons = {audit.reason};
  point.audit = std::move(audit);
  return point;
}

}  // namespace

PointResult function_point(const std::string& name, const SassFunction& function, KernelAudit found,
                           const InspectRequest& request) {
  PointResult point = point_of_code(cuda::demangled(name), summed_up(std::move(found), request.allowed));
  point.code_digest = code_digest(function.text);
  const Verdict verdict = point.audit.verdict;
  point.status =
      verdict == Verdict::ok ? Status::pass : (verdict == Verdict::unchecked ? Status::skipped : Status::fail);
  if (function.is_kernel || !request.kernels.empty()) {
    for (const AccessQuery& query : request.required) check_query(query, true, point);
  }
  for (const AccessQuery& query : request.forbidden) check_query(query, false, point);
  return point;
}

PointResult unaudited_point(const std::string& label, const std::string& reason, Status status) {
  PointResult point = point_of_code(label, {.reason = reason});
  point.status = status;
  return point;
}

}  // namespace cacheprobe::code
