#include "experiment/kernel/variants.h"

#include <algorithm>
#include <span>

#include "code/ptx/bulk_copies.h"
#include "code/ptx/rewrite.h"
#include "core/support/digest.h"
#include "core/support/names.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "experiment/kernel/assembly.h"
#include "experiment/kernel/cubin_variants.h"

namespace cacheprobe::experiment {
namespace {

code::Replacements replacements_for(const KernelSource& source, const Policies& policies) {
  code::Replacements replacements;
  for (std::size_t i = 0; i < policies.size(); ++i) {
    if (!policies[i]) continue;
    for (const code::PtxAccess& ptx : source.accesses.at(i).instructions)
      replacements[ptx.instruction->id] = code::with_policy(ptx, *policies[i]);
    if (!source.accesses[i].is_bulk) continue;
    for (const code::InstructionId id : source.accesses[i].ids) {
      const std::string text = code::instruction_of(source.ptx.module, id).text();
      replacements[id] = code::with_bulk_hint({text}, *policies[i], "cacheprobe_policy").at(0);
    }
  }
  return replacements;
}

// Older PTX is given a later header only where it must be, as its target can change the code.
bool needs_later_header(const KernelSource& source, const Policies& policies) {
  const auto is_recent = [](const Modifier* row) { return row->least_arch >= 70; };
  return code::predates_hints(source.ptx.module) && std::ranges::any_of(policies, [&](const auto& policy) {
           return policy && std::ranges::any_of(policy->modifiers, is_recent);
         });
}

std::string with_header_for(const KernelSource& source, const Policies& policies, const std::string& text) {
  if (!needs_later_header(source, policies)) return text;
  return code::with_header_for_hints(text, source.ptx.module, source.request.arch);
}

struct PendingVariant {
  const Policies* policies;
  code::Replacements replacements;
  std::shared_ptr<const Variant>* made;
};

// Copies of a kernel would share the functions that it calls.
bool changes_kernel_alone(const KernelSource& source, const PendingVariant& pending) {
  const std::vector<code::PtxInstruction>& code = source.ptx.module.functions.at(source.ptx.entry).code;
  return pending.replacements.begin()->first >= code.front().id &&
         pending.replacements.rbegin()->first <= code.back().id;
}

// nvdisasm takes ten times as long to start as a small kernel takes to assemble, so a module holds many copies.
// Returns false if ptxas refuses several, of which some may be sound.
bool make_together(const KernelSource& source, std::span<const PendingVariant> batch) {
  const code::PtxModule& module = source.ptx.module;
  const bool copies = changes_kernel_alone(source, batch.front());
  std::string ptx = code::print_ptx(module, code::LineTable::instruction_ids,
                                    copies ? code::Replacements() : batch.front().replacements);
  std::vector<std::string> entries;
  for (const PendingVariant& pending : batch) {
    entries.push_back(copies ? "cacheprobe_variant_" + digest(policies_text(*pending.policies)) : source.ptx.entry);
    if (copies) ptx += code::copy_of_kernel(module, source.ptx.entry, entries.back(), pending.replacements);
  }
  const AssembledKernels assembled =
      assemble_kernels(source, with_header_for(source, *batch.front().policies, ptx), entries);
  if (!assembled.cubin && batch.size() > 1) return false;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    Variant variant{.error = "ptxas refused the kernel under these policies: " + assembled.log};
    if (assembled.cubin) variant = audited_variant(source, *batch[i].policies, assembled.kernels[i]);
    variant.cubin = assembled.cubin;
    variant.entry = entries[i];
    *batch[i].made = std::make_shared<const Variant>(std::move(variant));
  }
  return true;
}

Variant whole_module_variant(const KernelSource& source, const Policies& policies) {
  const std::string ptx =
      code::print_ptx(source.ptx.module, code::LineTable::instruction_ids, replacements_for(source, policies));
  const AssembledKernels assembled =
      assemble_kernels(source, with_header_for(source, policies, ptx), {source.ptx.entry}, ModulePart::whole);
  if (!assembled.cubin) return {.error = "ptxas refused its module: " + assembled.log};
  Variant variant = audited_variant(source, policies, assembled.kernels.front());
  variant.cubin = assembled.cubin;
  return variant;
}

}  // namespace

std::string unsupported_reason(const KernelSource& source, const Policies& policies) {
  for (std::size_t i = 0; i < policies.size(); ++i) {
    if (!policies[i]) continue;
    if (std::string reason = why_no_patches(source); !reason.empty()) return reason;
    Access access = source.accesses.at(i).own.value();
    access.policy = *policies[i];
    if (std::string reason = core::unsupported_reason(access, source.arch); !reason.empty()) return reason;
  }
  return "";
}

std::string rewritten_ptx(const KernelSource& source, const Policies& policies) {
  const code::Replacements replacements = replacements_for(source, policies);
  return with_header_for(source, policies, code::print_ptx(source.ptx.module, code::LineTable::original, replacements));
}

std::string cubin_with(const KernelSource& source, const Policies& policies) {
  Variant variant{.error = unsupported_reason(source, policies)};
  if (variant.error.empty())
    variant = source.cubin ? patched_variants(source, {&policies}).front() : whole_module_variant(source, policies);
  if (variant.error.empty() && variant.audit.verdict > std::min(source.unchanged.audit.verdict, Verdict::unchecked))
    variant.error = "it fails its audit: " + variant.audit.reason;
  if (variant.error.empty()) return *variant.cubin;
  throw InputError(formatted("{} cannot be given these policies: {}", source.signature, variant.error));
}

std::string policies_text(const Policies& policies) {
  return joined(transformed(policies, [](const auto& policy) { return policy ? policy->name() : "-"; }), " ");
}

std::vector<std::shared_ptr<const Variant>> Variants::of(const std::vector<Policies>& wanted) {
  if (source_->cubin) {
    patch(wanted);
  } else {
    assemble(wanted);
  }
  return transformed(wanted, [&](const Policies& policies) { return made_.at(policies_text(policies)); });
}

void Variants::patch(const std::vector<Policies>& wanted) {
  made_[policies_text(Policies(source_->accesses.size()))] = {source_, &source_->unchanged};
  std::vector<const Policies*> pending;
  std::set<std::string> seen;
  for (const Policies& policies : wanted) {
    const std::string text = policies_text(policies);
    if (!made_.contains(text) && seen.insert(text).second) pending.push_back(&policies);
  }
  std::vector<Variant> patched = patched_variants(*source_, pending);
  for (std::size_t i = 0; i < pending.size(); ++i)
    made_[policies_text(*pending[i])] = std::make_shared<const Variant>(std::move(patched[i]));
}

void Variants::assemble(const std::vector<Policies>& wanted) {
  std::vector<PendingVariant> pending;
  std::set<std::string> seen;
  for (const Policies& policies : wanted) {
    std::shared_ptr<const Variant>& made = made_[policies_text(policies)];
    if (made || !seen.insert(policies_text(policies)).second) continue;
    pending.push_back({&policies, replacements_for(*source_, policies), &made});
    if (!pending.back().replacements.empty()) continue;
    made = {source_, &source_->unchanged};
    pending.pop_back();
  }

  constexpr std::size_t most_in_a_module = 32;
  const auto can_copy = [&](const PendingVariant& each) { return changes_kernel_alone(*source_, each); };
  const auto copied =
      static_cast<std::size_t>(std::stable_partition(pending.begin(), pending.end(), can_copy) - pending.begin());
  const auto keeps_header = [&](const PendingVariant& each) { return !needs_later_header(*source_, *each.policies); };
  const auto copies = std::span(pending).first(copied);
  const auto kept =
      static_cast<std::size_t>(std::stable_partition(copies.begin(), copies.end(), keeps_header) - copies.begin());
  const std::size_t size = std::min(most_in_a_module, (copied + worker_count() - 1) / worker_count());
  std::vector<std::span<const PendingVariant>> batches;
  for (std::size_t first = 0; first < pending.size(); first += batches.back().size())
    batches.emplace_back(&pending[first], first < copied ? std::min(size, (first < kept ? kept : copied) - first) : 1);
  parallel_for(batches.size(), [&](std::size_t i) {
    if (make_together(*source_, batches[i])) return;
    for (const PendingVariant& each : batches[i]) make_together(*source_, {&each, 1});
  });
}

}  // namespace cacheprobe::experiment
