#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/result/audit.h"
#include "core/result/expectation.h"
#include "core/result/finding.h"
#include "core/result/metric_kinds.h"
#include "core/result/metrics.h"
#include "core/result/params.h"
#include "core/result/parts.h"
#include "core/result/program.h"
#include "core/result/self_test.h"
#include "core/result/source_excerpt.h"
#include "core/result/tuning.h"
#include "core/target/target.h"

namespace cacheprobe::inline core {

// A check that cannot exist for a point is not applicable. One that could, and was not decided, is skipped.
enum class Outcome { pass, not_applicable, skipped, fail };
constexpr auto spellings(Outcome /*unused*/) { return std::array{"pass", "not_applicable", "skipped", "fail"}; }

enum class Status { pass, predicted, skipped, unsupported, fail, error };
constexpr auto spellings(Status /*unused*/) {
  return std::array{"pass", "predicted", "skipped", "unsupported", "fail", "error"};
}

// Two of a point's three checks. The other is the audit of its SASS.
struct CrossCheck {
  std::string name;  // "checksum", "counters", or "twin" where a latency probe stands in for the counters.
  Outcome outcome = Outcome::skipped;
  std::string reason;  // Empty for a pass.
};

struct CheckedExpectation {
  Expectation expectation;
  Outcome outcome = Outcome::skipped;
  std::string reason;
  bool machine_lacks = false;  // It was skipped for want of a GPU, counters or a tool.
};

// Whether a point lacks a check that was asked for. A later one outranks an earlier one.
enum class Unchecked { nothing, undecided, machine_lacks };
constexpr auto spellings(Unchecked /*unused*/) { return std::array{"nothing", "undecided", "machine_lacks"}; }

// Where hit rates come from.
enum class Method { counters, latency, timing_only, model, audit_only };

[[nodiscard]] inline bool on_gpu(Method method) { return method < Method::model; }

// The reason of a point that a run did not get to.
constexpr const char* unfinished_reason = "the run ended before this point was finished";

struct PointResult {
  Params params;
  Method method = Method::counters;
  std::shared_ptr<const Target> named_target;  // Null for a point on the GPU that is present.
  KernelAudit audit;
  std::vector<CrossCheck> cross_checks;
  Metrics metrics;
  std::vector<AccessResult> by_access;  // For an own kernel, and for streams whose counters were read apart.
  std::vector<BufferResult> by_buffer;
  Metrics prediction;  // What the model predicts for a point that was measured.
  std::vector<Finding> findings;
  std::vector<CheckedExpectation> expectations;
  Status status = Status::error;
  std::vector<std::string> reasons;  // Why it is not a pass.
  std::string kernel;                // Its key in RunResult::listings; empty if it has no kernel.
  std::string code_digest;           // Changes when any instruction of the kernel does.
  Unchecked unchecked = Unchecked::nothing;

  // `unchecked` is not set for a skipped --forbid, nor in older stored results, so the expectations are asked too.
  [[nodiscard]] bool lacks_a_check() const {
    const auto is_skipped = [](const CheckedExpectation& checked) { return checked.outcome == Outcome::skipped; };
    return status == Status::skipped &&
           (unchecked != Unchecked::nothing || std::any_of(expectations.begin(), expectations.end(), is_skipped));
  }

  [[nodiscard]] bool has_finding(const std::string& id) const {
    return std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) { return finding.id == id; });
  }
};

struct ExperimentResult {
  std::string name;
  std::string description;
  std::string config_text;
  Target target;                     // The GPU that is present, or the first target named if no point runs on that GPU.
  std::vector<std::string> streams;  // Empty for a user's own kernel.
  std::vector<std::string> axes;
  std::vector<std::string> counters;
  std::vector<PointResult> points;
  std::optional<Tuning> tuning = {};
  std::vector<SourceExcerpt> source = {};    // Of a user's own kernel.
  std::optional<TunedCode> tuned_code = {};  // Where a captured launch has a winner.

  [[nodiscard]] const Target& target_of(const PointResult& point) const {
    return point.named_target ? *point.named_target : target;
  }

  // The row of one of its own points, counted from 1.
  [[nodiscard]] std::ptrdiff_t number_of(const PointResult& point) const { return &point - points.data() + 1; }
};

struct Conditions {
  Method method = Method::counters;  // How the points on the GPU that is present got their hit rates.
  std::string cause;                 // Why no better method was used. Empty if the user chose this one.
  std::string cuda_version;          // The version of NVRTC.
  std::string profiler = {};         // "ncu" or "nvprof", where counters came through such a program.
};

// As the JSON has it: "cupti", "latency", "none" or the profiler.
[[nodiscard]] std::string counters_name(const Conditions& conditions);

// What ended a run before its last point.
enum class Cut { none, interrupt, time_limit, fault };

struct Listing {
  std::string ptx;
  std::string sass;
};

// What the points of a result are.
enum class ResultKind {
  config,   // The points of configs, be they measured, predicted or only audited.
  tuning,   // The baseline and any winner of each search for policies.
  code,     // The functions of the user's own code, audited.
  profile,  // The kernels in a profiler's output.
};
constexpr auto spellings(ResultKind /*unused*/) { return std::array{"config", "tuning", "code", "profile"}; }

struct RunResult {
  ResultKind kind = ResultKind::config;
  Conditions conditions = {};
  std::vector<ExperimentResult> experiments = {};
  std::map<std::string, Listing> listings = {};  // Only the first kernels have one, to bound a result's size.
  std::vector<ProgramKernel> program = {};       // Where the experiments are launches of a program, all its kernels.
  Cut cut = Cut::none;
  std::size_t kept_points = 0;  // How many were taken over from an earlier run.
  std::string tool_version = CACHEPROBE_VERSION;
  std::optional<SelfTest> self_test = {};  // Set where the experiments are the known answers.

  [[nodiscard]] std::size_t count_points(const auto& holds) const {
    std::size_t count = 0;
    for (const ExperimentResult& experiment : experiments)
      count += static_cast<std::size_t>(std::ranges::count_if(experiment.points, holds));
    return count;
  }
};

// A self-test is incomplete where nothing failed, but a point is no pass or the counters were not read.
enum class SelfTestVerdict { pass, incomplete, fail };
constexpr auto spellings(SelfTestVerdict /*unused*/) { return std::array{"pass", "incomplete", "fail"}; }

[[nodiscard]] SelfTestVerdict self_test_verdict(const RunResult& run);

// 0 if all held. 1 if something failed or could not be decided, and 3 if the machine lacks what would decide it. With
// `strict`, whatever is not a pass did not hold. A self-test that is incomplete has 3.
[[nodiscard]] int exit_code(const RunResult& run, bool strict);

}  // namespace cacheprobe::inline core
