#include "run/tune/kernel_timer.h"

#include "core/support/memo.h"
#include "core/support/names.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/kernel/cubin_variants.h"
#include "experiment/kernel/edited_source.h"

namespace cacheprobe::run {

using experiment::KernelAccess;

namespace {

// Each variant of a cubin is a copy of it all, here and in the driver, and a library's cubin has tens of megabytes.
constexpr std::uint64_t most_bytes_of_patched_cubins = 512 * mib;

}  // namespace

std::vector<TunableAccess> tunable_accesses(const experiment::KernelPoint& point) {
  const experiment::KernelSource& source = *point.source;
  std::vector<TunableAccess> accesses;
  for (std::size_t i = 0; i < source.accesses.size(); ++i) {
    const KernelAccess& access = source.accesses[i];
    TunableAccess& tunable = accesses.emplace_back(TunableAccess{.name = point.label(i), .own = {}, .legal = {}});
    if (!access.own) continue;
    Access own = *access.own;
    own.policy = tunable.own = {point.policies[i].value_or(own.policy).modifiers};
    tunable.op = own.op;
    tunable.is_bulk = access.is_bulk;
    if ((access.has_mixed_hint && !point.policies[i]) || !experiment::why_no_patches(source).empty()) continue;

    for (const experiment::BufferArgument& buffer : point.arguments.buffers) {
      if (buffer.argument.id() == access.listed.argument.id()) tunable.buffer_bytes = buffer.contents.bytes();
    }
    if (access.is_bulk) {
      // The other two priorities cache as no hint does.
      tunable.legal = {Policy(), parse_policy("L2::evict_first"), parse_policy("L2::evict_last")};
      continue;
    }
    tunable.legal = legal_policies(own, source.arch, point.may_be_written(access));
    std::erase_if(tunable.legal, [&](const Policy& policy) {
      if (source.cubin) return !experiment::unpatchable_reason(access, policy).empty();
      // PTX leaves open what an L2 hint does to an address in shared memory.
      const bool hints_l2 = policy.in(Slot::l2_priority) != nullptr || policy.in(Slot::l2_prefetch) != nullptr;
      // These two change nothing for a copy, and are compiled in a way of their own.
      const bool only_tags =
          own.does().fills_shared() && (policy.has("L2::evict_normal") || policy.has("L2::evict_unchanged"));
      return (access.may_be_shared && hints_l2) || only_tags;
    });
  }
  return accesses;
}

KernelTimer::KernelTimer(experiment::KernelGpu& gpu, Point point, Progress progress)
    : GpuCandidateTimer(gpu.executor(), std::move(progress)),
      point_(std::move(point)),
      accesses_(tunable_accesses(*point_.own)),
      gpu_(gpu),
      variants_(point_.own->source) {
  if (const std::string reason = experiment::why_no_patches(*point_.own->source); !reason.empty())
    throw Unavailable("it cannot be tuned: " + reason);
  const std::shared_ptr<const experiment::Variant> code = variants_.of({point_.own->policies}).front();
  if (!code->error.empty()) throw std::runtime_error(code->error);
  if (code->audit.verdict > Verdict::unchecked)
    throw std::runtime_error("the kernel to be tuned fails its audit: " + code->audit.reason);
  const CrossCheck output = gpu_.check_output(launch_of(code));
  if (output.outcome == Outcome::fail) throw std::runtime_error("under the config's policies, " + output.reason);
  if (!calibrate(launch_of(code)))
    throw InputError("the kernel is too short to tell from the cost of its launch; give it more work");
}

experiment::Policies KernelTimer::policies_of(const Assignment& candidate) const {
  experiment::Policies policies = point_.own->policies;
  for (std::size_t i = 0; i < policies.size(); ++i) {
    if (candidate.at(i).modifiers == accesses_[i].own.modifiers) continue;
    const KernelAccess& access = point_.own->source->accesses[i];
    const bool is_the_sources = candidate[i].modifiers == access.own.value().policy.modifiers && !access.has_mixed_hint;
    policies[i] = is_the_sources ? std::nullopt : std::optional(candidate[i]);
  }
  return policies;
}

const experiment::KernelLaunch& KernelTimer::launch_of(const std::shared_ptr<const experiment::Variant>& code) {
  return remembered(launches_, code,
                    [&] { return experiment::KernelLaunch(gpu_, point_.own, code, {.cache = point_.launch.cache}); });
}

std::size_t KernelTimer::most_at_once() const {
  const std::size_t usual = GpuCandidateTimer::most_at_once();
  const std::optional<code::KernelCubin>& cubin = point_.own->source->cubin;
  if (!cubin) return usual;
  // The finalists and the baseline must fit, or each step of their checks would load them anew.
  constexpr std::size_t least = 8;
  return std::clamp(static_cast<std::size_t>(most_bytes_of_patched_cubins / cubin->bytes->size()), least, usual);
}

// The GPU keeps every module until it is released, and then has to be set up again.
void KernelTimer::forget_patched_cubins() {
  launches_.clear();
  variants_ = experiment::Variants(point_.own->source);
  gpu_.release();
  static_cast<void>(check_output(transformed(accesses_, &TunableAccess::own)));
}

KernelTimer::Launches KernelTimer::launches_for(const std::vector<Assignment>& candidates) {
  const std::optional<code::KernelCubin>& cubin = point_.own->source->cubin;
  if (cubin && variants_.size() > most_at_once() &&
      std::uint64_t{variants_.size()} * cubin->bytes->size() > most_bytes_of_patched_cubins)
    forget_patched_cubins();
  report_progress("compiling");
  // Where the kernel has an instruction that the audit does not know, so have all its variants.
  const Verdict worst = point_.own->source->unchanged.audit.verdict;
  const auto made = variants_.of(transformed(candidates, [&](const Assignment& each) { return policies_of(each); }));
  return transformed(made, [&](const auto& code) -> const measuring::Launchable* {
    return code->error.empty() && code->audit.verdict <= worst ? &launch_of(code) : nullptr;
  });
}

CrossCheck KernelTimer::check_output(const Assignment& candidate) {
  return gpu_.check_output(launch_of(variants_.of({policies_of(candidate)}).front()));
}

Point KernelTimer::point_with(const Assignment& policies) {
  experiment::KernelPoint own = *point_.own;
  own.policies = policies_of(policies);
  own.variant = variants_.of({own.policies}).front();
  Point point = point_;
  for (const auto& [name, picked] : own.picked) {
    std::set<std::string> names;
    for (const std::size_t access : picked) names.insert(own.policies[access] ? own.listed(access).policy : "default");
    point.set_param(name + ".policy", joined({names.begin(), names.end()}, ", "));
  }
  point.own = std::make_shared<const experiment::KernelPoint>(std::move(own));
  return point;
}

std::vector<EditTrial> KernelTimer::try_edits(const std::vector<Assignment>& candidates) {
  report_progress("compiling the edited source");
  const auto all = experiment::edited_sources(
      *point_.own, transformed(candidates, [&](const Assignment& each) { return policies_of(each); }));
  const measuring::Launchable* baseline = &launch_of(variants_.of({point_.own->policies}).front());
  return transformed(all, [&](const std::vector<experiment::EditedSource>& versions) {
    EditTrial best{.edits = versions.front().edits.edits,
                   .functions = versions.front().edits.functions,
                   .untried = versions.front().untried};
    for (const experiment::EditedSource& version : versions) {
      if (!version.code) continue;
      const experiment::KernelLaunch& launch = launch_of(version.code);
      if (const CrossCheck output = gpu_.check_output(launch); output.outcome == Outcome::fail) {
        // Nobody should make such an edit.
        if (!best.gain) best = {.untried = "no edit is shown, as with the one that was worked out, " + output.reason};
        continue;
      }
      const auto times = time_launches({baseline, &launch}, final_repeats, {});
      const Gain gain = gain_between(times.front(), times.back());
      if (!best.gain || gain.value > best.gain->value * (1 + least_saving / 2))
        best = {.edits = version.edits.edits, .functions = version.edits.functions, .gain = gain};
    }
    return best;
  });
}

}  // namespace cacheprobe::run
