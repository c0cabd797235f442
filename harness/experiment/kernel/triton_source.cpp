#include "experiment/kernel/triton_source.h"

#include "code/edit/triton_edits.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

// An access is listed under the line that calls its helper, but its keywords go where its tl.load is written.
std::vector<code::SourceLine> written_lines(const code::PtxModule& module, const KernelAccess& access) {
  std::vector<code::SourceLine> lines;
  for (const code::PtxAccess& ptx : access.instructions) {
    const code::SourceLine place = code::written_line(module, ptx.instruction->id);
    if (place.line > 0 && (lines.empty() || lines.back().text() != place.text())) lines.push_back(place);
  }
  if (lines.empty()) lines.push_back({access.listed.file, access.listed.line});
  return lines;
}

// The code does not name its release. An eviction_policy that it has already shows it. Failing that, 3.4 was also the
// first to give its block's size as one number, and a cubin with no PTX is taken to be recent.
code::TritonTarget triton_target(const KernelSource& source) {
  for (const KernelAccess& access : source.accesses) {
    if (source.arch >= 80 && access.loads() && access.own && access.own->policy.in(Slot::l1_priority) != nullptr)
      return {source.arch, access.own->policy.in(Slot::l2_priority) != nullptr};
  }
  return {source.arch, source.ptx.module.text.empty() || source.required_threads.size() == 1};
}

}  // namespace

std::vector<EditedSource> triton_sources(const KernelPoint& point, const Policies& policies) {
  const KernelSource& source = *point.source;
  std::vector<code::TritonAccess> accesses;
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < source.accesses.size(); ++i) {
    const KernelAccess& access = source.accesses[i];
    // Triton has no keyword for the hint of a bulk copy.
    if (access.is_bulk && policies[i]) return {};
    if (!access.own || access.is_bulk) continue;
    if (policies[i] && !code::is_triton_source({access.listed.file, access.listed.line})) return {};
    indices.push_back(i);
    accesses.push_back({.label = point.label(i),
                        .lines = written_lines(source.ptx.module, access),
                        .argument = access.listed.argument.index,
                        .pointer = access.listed.argument.label(),
                        .own = *access.own,
                        .wanted = policies[i],
                        .buffer_is_written = point.may_be_written(access)});
  }
  const std::vector<code::TritonEdits> versions = code::triton_edits(source.ptx.entry, accesses, triton_target(source));
  const std::vector<Policies> written = transformed(versions, [&](const code::TritonEdits& version) {
    Policies all(policies.size());
    for (std::size_t k = 0; k < indices.size(); ++k) all[indices[k]] = version.policies[k];
    return all;
  });
  const std::vector<std::shared_ptr<const Variant>> made = Variants(point.source).of(written);

  std::vector<EditedSource> sources;
  for (std::size_t i = 0; i < versions.size(); ++i) {
    EditedSource& edited = sources.emplace_back(EditedSource{{versions[i].edits, "", {}}});
    const Variant& code = *made[i];
    if (std::ranges::none_of(written[i], [](const auto& policy) { return policy.has_value(); })) {
      edited.untried = "no keyword comes nearer than the source as it stands";
    } else if (!code.error.empty() || code.audit.verdict > source.unchanged.audit.verdict) {
      edited.untried =
          "this code cannot be given their hints: " + (code.error.empty() ? code.audit.reason : code.error);
    } else {
      edited.code = made[i];
    }
  }
  return sources;
}

}  // namespace cacheprobe::experiment
