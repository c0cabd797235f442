#include "inspect/inspect.h"

#include <mutex>

#include "audit/disassemble.h"
#include "inspect/calls.h"
#include "inspect/cubin.h"
#include "inspect/inputs.h"
#include "inspect/intent.h"
#include "support/files.h"
#include "support/memo.h"
#include "support/parallel.h"
#include "support/process.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

bool is_picked(const InspectRequest& request, const std::string& mangled) {
  if (request.kernels.empty()) return true;
  const std::string name = demangled(mangled);
  return std::any_of(request.kernels.begin(), request.kernels.end(),
                     [&](const std::string& part) { return name.find(part) != std::string::npos || mangled == part; });
}

// Unrolling makes many that are alike.
KernelAudit summed_up(std::vector<AccessAudit> accesses, const std::vector<Verdict>& allowed) {
  KernelAudit audit{Verdict::ok, "", {}};
  std::map<std::string, std::size_t> places;
  for (AccessAudit& access : accesses) {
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

FunctionCode function_code(const std::string& name, const SassFunction& function, const PtxModule* ptx,
                           const CubinFacts& cubin) {
  if (ptx != nullptr) return {audit_intent(*ptx, name, function, cubin), calls_in(function)};
  FunctionCode code{{}, calls_in(function)};
  for (MachineAccess& access : machine_accesses(function, cubin, name))
    code.accesses.push_back(std::move(access.audit));
  return code;
}

PointResult inspected(const std::string& name, const SassFunction& function, Reach reach,
                      const InspectRequest& request) {
  PointResult point;
  point.params = {{"kernel", demangled(name)}};
  point.method = Method::audit_only;
  point.audit = summed_up(std::move(reach.accesses), request.allowed);
  point.audit.unseen = reach.unseen;
  point.code_digest = code_digest(function.text);
  const Verdict verdict = point.audit.verdict;
  point.status =
      verdict == Verdict::ok ? Status::pass : (verdict == Verdict::unchecked ? Status::skipped : Status::fail);
  if (verdict != Verdict::ok) point.reasons = {point.audit.reason};
  if (function.is_kernel || !request.kernels.empty()) {
    for (const AccessQuery& query : request.required) check_query(query, true, point);
  }
  for (const AccessQuery& query : request.forbidden) check_query(query, false, point);
  return point;
}

struct InspectedUnit {
  int arch = 0;
  std::vector<PointResult> points;
};

// A function that cannot be read is an error, so that a gate never passes for want of looking.
InspectedUnit inspect_unit(const CodeUnit& unit, const InspectRequest& request, const std::vector<int>& archs) {
  const CubinFacts facts = read_cubin(read_file(unit.cubin)).value_or(CubinFacts());
  std::vector<std::string> names = facts.functions;
  std::erase_if(names, [&](const std::string& name) { return !is_picked(request, name); });
  if (names.empty() || (!archs.empty() && !contains(archs, facts.arch))) return {};

  const ProcessResult listing = run_process({find_nvdisasm(), "--print-code", "--print-line-info-inline", unit.cubin});
  const std::map<std::string, SassFunction> functions = parse_listing(listing.output);
  std::map<std::string, FunctionCode> surveyed;
  const auto code_of = [&](const std::string& name) -> const FunctionCode* {
    if (!functions.contains(name)) return nullptr;
    return &remembered(surveyed, name, [&] { return function_code(name, functions.at(name), unit.ptx.get(), facts); });
  };
  InspectedUnit result{facts.arch, {}};
  for (const std::string& name : names) {
    const auto function = functions.find(name);
    if (listing.exit_code == 0 && function != functions.end() && !function->second.code.empty()) {
      result.points.push_back(inspected(name, function->second, reach_of(name, code_of), request));
      continue;
    }
    PointResult& point = result.points.emplace_back();
    point.params = {{"kernel", demangled(name)}};
    point.method = Method::audit_only;
    point.audit.reason = formatted(
        "nvdisasm cannot read it; set CACHEPROBE_NVDISASM to one that knows {}, or leave that out with --arch: {}",
        arch_name(facts.arch), trimmed(listing.errors));
    point.reasons = {point.audit.reason};
  }
  return result;
}

// A binary does not say whether its code is for sm_90 or sm_90a, so the letter counts only in compiling.
std::string arch_letter(const std::string& typed) {
  return typed.ends_with('a') || typed.ends_with('f') ? typed.substr(typed.size() - 1) : "";
}
int arch_number(const std::string& typed) {
  return parse_arch(typed.substr(0, typed.size() - arch_letter(typed).size()));
}

std::vector<InspectedUnit> inspect_file(const std::filesystem::path& file, const InspectRequest& request) {
  std::vector<int> archs;
  std::vector<std::string> names;
  for (const std::string& typed : request.archs) {
    archs.push_back(arch_number(typed));
    names.push_back(arch_name(archs.back()) + arch_letter(typed));
  }
  const TemporaryFolder scratch;
  request.progress("reading " + file.filename().string(), 0, 0);
  const std::vector<CodeUnit> units = code_units(file, names, request.nvcc_flags, scratch.path());

  std::vector<InspectedUnit> results(units.size());
  std::mutex mutex;
  std::size_t done = 0;
  parallel_for(units.size(), [&](std::size_t i) {
    results[i] = inspect_unit(units[i], request, archs);
    const std::lock_guard lock(mutex);
    request.progress("disassembling", ++done, units.size());
  });
  return results;
}

// A name or an architecture that picks nothing is a mistake, and would let a gate pass unseen.
void check_picks(const InspectRequest& request, const RunResult& run) {
  for (const std::string& typed : request.archs) {
    const auto is_for_it = [&](const ExperimentResult& experiment) {
      return experiment.target.arch == arch_number(typed);
    };
    if (std::none_of(run.experiments.begin(), run.experiments.end(), is_for_it))
      throw InputError(formatted("there is no {}kernel for {}", request.kernels.empty() ? "" : "such ", typed));
  }
  for (const std::string& part : request.kernels) {
    bool found = false;
    for (const ExperimentResult& experiment : run.experiments) {
      for (const PointResult& point : experiment.points)
        found = found || literal_text(point.params.front().second).find(demangled(part)) != std::string::npos;
    }
    if (!found) throw InputError(formatted("no kernel has `{}` in its name", part));
  }
  if (run.experiments.empty()) throw InputError("the code has no kernel; a template needs an instance");
}

}  // namespace

RunResult inspect_code(const InspectRequest& request) {
  RunResult run;
  run.conditions.method = Method::audit_only;
  for (const std::filesystem::path& file : request.files) {
    std::map<int, std::vector<PointResult>> by_arch;
    for (InspectedUnit& unit : inspect_file(file, request)) {
      for (PointResult& point : unit.points) by_arch[unit.arch].push_back(std::move(point));
    }
    for (auto& [arch, points] : by_arch) {
      std::stable_sort(points.begin(), points.end(),
                       [](const PointResult& a, const PointResult& b) { return a.params < b.params; });
      run.experiments.push_back(
          {file.filename().string(), "", "", {arch_name(arch), arch}, {}, {"kernel"}, {}, std::move(points)});
    }
  }
  check_picks(request, run);
  return run;
}

}  // namespace cacheprobe
