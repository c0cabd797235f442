#include "experiment/kernel/kernel_point.h"

#include <algorithm>

#include "core/support/names.h"
#include "core/support/text.h"
#include "experiment/kernel/cubin_variants.h"

namespace cacheprobe::experiment {
namespace {

// A cubin also keeps what cannot be patched out, unless `typed` spells that in another way, as `cg` does relaxed.gpu.
std::vector<Slot> slots_that_stay(const KernelAccess& access, const Policy& typed) {
  if (!access.is_in_cubin) return {Slot::ordering};
  if (!takes_patches(access) || unpatchable_reason(access, typed).empty()) return {};
  std::vector<Slot> slots{Slot::ordering, Slot::non_coherent, Slot::l2_priority};
  std::erase_if(slots, [&](Slot slot) { return typed.in(slot) != nullptr; });
  return slots;
}

void check_takes_a_policy(const KernelAccess& access) {
  if (access.own) return;
  throw InputError(formatted("{} cannot be given a policy{}", access.listed.label(),
                             access.is_bulk && access.is_in_cubin
                                 ? " in a cubin; give the kernel's .cu or .ptx"
                                 : "; only loads, stores and cp.async can, and bulk copies that do not reduce"));
}

std::optional<Policy> bulk_policy_for(const KernelAccess& access, const Policy& typed) {
  if (typed.modifiers.size() > 1 || typed.in(Slot::l2_priority) == nullptr) {
    throw InputError(formatted("{} cannot be `{}`: a bulk copy takes an L2 priority alone, such as L2::evict_first",
                               access.listed.label(), typed.name()));
  }
  const bool is_its_own = typed.modifiers == access.own.value().policy.modifiers && !access.has_mixed_hint;
  return is_its_own ? std::nullopt : std::optional(Policy{typed.modifiers});
}

}  // namespace

AccessResult KernelPoint::listed(std::size_t access) const {
  AccessResult result = source->accesses.at(access).listed;
  if (access < policies.size() && policies[access]) result.policy = policies[access]->name();
  for (const ArgumentRef& named : arguments.names) {
    if (named.id() == result.argument.id() && !named.name.empty() && named.name != named.id())
      result.argument.name = named.name;
  }
  return result;
}

std::string KernelPoint::label(std::size_t access) const {
  const std::string plain = source->accesses.at(access).listed.label();
  const auto is_namesake = [&](const KernelAccess& other) { return other.listed.label() == plain; };
  const auto earlier = std::count_if(source->accesses.begin(),
                                     source->accesses.begin() + static_cast<std::ptrdiff_t>(access), is_namesake);
  return listed(access).label() + (earlier > 0 ? formatted(" ({})", earlier + 1) : "");
}

std::vector<std::size_t> picked_accesses(const AccessEntry& entry, const KernelPoint& point) {
  std::vector<std::size_t> picked;
  std::string all;
  for (std::size_t i = 0; i < point.source->accesses.size(); ++i) {
    const KernelAccess& access = point.source->accesses[i];
    const AccessResult listed = point.listed(i);
    const ArgumentRef& argument = listed.argument;
    const std::array arguments{std::string(), argument.name, argument.id(), access.listed.argument.name,
                               argument.name.starts_with('&') ? argument.name.substr(1) : ""};
    const std::array lines{std::string(), std::to_string(listed.line), listed.place()};
    // With no op, it is about those that take a policy.
    const bool has_op = entry.op.empty() ? access.own.has_value() : entry.op == access.audited_op();
    const auto is_its_struct = [&](const ArgumentRef& whole) {
      return !whole.offset && whole.index == argument.index &&
             contains(std::array{whole.id(), whole.name}, entry.argument);
    };
    const bool has_argument =
        contains(arguments, entry.argument) || std::ranges::any_of(point.arguments.names, is_its_struct);
    if (has_op && has_argument && contains(lines, entry.line)) picked.push_back(i);
    all += formatted("\n  {}{}", listed.label(),
                     argument.index && !argument.name.empty() ? " (" + argument.id() + ")" : "");
  }
  // A bulk copy takes few of the policies of a load, so beside one it has to be asked for.
  const auto is_bulk = [&](std::size_t i) { return point.source->accesses[i].is_bulk; };
  if (entry.op.empty() && !std::ranges::all_of(picked, is_bulk)) std::erase_if(picked, is_bulk);
  if (!picked.empty()) return picked;
  throw InputError(entry.where, formatted("this [[access]] picks nothing; {} has{}", point.source->signature,
                                          all.empty() ? " no access to global memory" : ":" + all));
}

void check_name_of_access(const AccessEntry& entry, const KernelPoint& point) {
  const std::vector<KernelAccess>& all = point.source->accesses;
  const std::vector<std::size_t>& picked = point.picked.at(entry.name);
  for (const BufferArgument& buffer : point.arguments.buffers) {
    if (entry.name != buffer.argument.label() && entry.name != buffer.argument.id()) continue;
    // A metric is that of the loads, unless there are none.
    const auto reads = [&](std::size_t i) { return all[i].loads() || all[i].reads_in_bulk(); };
    const bool picks_loads = std::ranges::any_of(picked, reads);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool is_through_it = all[i].listed.argument.id() == buffer.argument.id();
      if (is_through_it == contains(picked, i) || (picks_loads && !reads(i))) continue;
      throw InputError(entry.where, formatted("`{0}` is an argument, and this [[access]] differs from it in {1}, so "
                                              "`{0}.l1_sectors` would mean two things; give it another name",
                                              entry.name, point.listed(i).label()));
    }
  }
}

std::optional<Policy> policy_for(const KernelAccess& access, const Policy& typed) {
  if (typed.modifiers.empty()) return std::nullopt;
  const std::string label = access.listed.label();
  check_takes_a_policy(access);
  if (access.is_bulk) return bulk_policy_for(access, typed);
  Access wanted = *access.own;
  wanted.policy = typed;
  const Policy& own = access.own->policy;
  const auto keep = [&](const Modifier* row) {
    if (row == nullptr || contains(typed.modifiers, row)) return;
    wanted.policy.modifiers.insert(std::ranges::upper_bound(wanted.policy.modifiers, row), row);
    const bool clashes = !clash_in(wanted.policy).empty();
    if (!clashes && contains(as_compiled(wanted, 90).policy.modifiers, row)) return;
    throw InputError(
        formatted("{} is {}, which it has to stay, and {} `{}`; pick another policy, or narrow the "
                  "[[access]] with `arg`, `line` or `op`",
                  label, access.listed.policy, clashes ? "PTX forbids that together with" : "ptxas drops that beside",
                  typed.name()));
  };
  for (const Slot slot : slots_that_stay(access, typed)) keep(own.in(slot));
  if (wanted.does().fills_shared() && typed.in(Slot::cache_operator) == nullptr) keep(own.in(Slot::cache_operator));

  for (const Modifier* row : typed.modifiers) {
    if (!contains(row->ops, wanted.op) || typed.spelled_for.value_or(wanted.op) != wanted.op)
      throw InputError(formatted("{} cannot be `{}`; narrow the [[access]] with op = \"{}\"", label, typed.name(),
                                 name_of(typed.spelled_for.value_or(row->ops.front()))));
  }
  for (const code::PtxAccess& ptx : access.instructions) {
    if (typed.has("nc") && ptx.access.addressing == Addressing::generic)
      throw InputError(formatted("{} has a generic address, and PTX has `.nc` only as ld.global.nc", label));
    if (wanted.does().fills_shared() && typed.has("cg") && ptx.access.type.bytes() != 16)
      throw InputError(
          formatted("{} copies {} bytes, and PTX has cp.async.cg for 16 alone", label, ptx.access.type.bytes()));
  }
  if (wanted.policy.modifiers == own.modifiers && !access.has_mixed_hint) return std::nullopt;
  if (const std::string reason = access.is_in_cubin ? unpatchable_reason(access, wanted.policy) : ""; !reason.empty())
    throw InputError(formatted("{} cannot be `{}`: {}; give the kernel's .cu or .ptx", label, typed.name(), reason));
  return wanted.policy;
}

}  // namespace cacheprobe::experiment
