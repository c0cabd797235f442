#include "run/programs/picker.h"

#include <algorithm>
#include <utility>

#include "core/support/names.h"
#include "core/support/text.h"
#include "cuda/cubin.h"

namespace cacheprobe::run {
namespace {

std::uint64_t nanoseconds_of(const std::string& kernel, const KernelTotals& totals) {
  const KernelTotal* total = find_mapped(totals, kernel);
  return total != nullptr ? total->nanoseconds : 0;
}

}  // namespace

bool LaunchPicker::is_wanted(const std::string& kernel) const {
  const std::string names = cuda::demangled(kernel) + "\n" + kernel;
  const auto is_in_a_name = [&](const std::string& text) { return names.find(text) != std::string::npos; };
  return choice_.kernels.empty() || std::ranges::any_of(choice_.kernels, is_in_a_name);
}

std::vector<std::string> LaunchPicker::longest_first(const std::vector<State>& states,
                                                     const KernelTotals& totals) const {
  std::vector<std::string> names;
  for (const auto& [name, kernel] : kernels_) {
    if (contains(states, kernel.state)) names.push_back(name);
  }
  std::ranges::stable_sort(names, std::greater(),
                           [&](const std::string& name) { return nanoseconds_of(name, totals); });
  return names;
}

LaunchPicker::Decision LaunchPicker::offer(const std::string& kernel, std::uint64_t launch, const KernelTotals& totals,
                                           bool has_other_code) {
  if (!is_wanted(kernel)) return {};
  State& state = kernels_[kernel].state;
  if (has_other_code) in_versions_.insert(kernel);
  const bool is_past = choice_.launch != 0 && launch > choice_.launch;
  if (is_past && state == State::waiting)
    settle(kernel, formatted("its launch {} came while a CUDA graph was being recorded", choice_.launch));
  if (is_past || state == State::refused) return {};
  if (launch < choice_.launch) return {.next_offer = choice_.launch};

  // An offer costs the program a moment, so they become rarer.
  Decision decision{.next_offer = choice_.launch != 0 ? 0 : launch + launch / 4 + 1};
  const auto leads = [&] {
    const std::vector<std::string> order = longest_first({State::capturing, State::kept, State::dropped}, totals);
    return std::cmp_less(std::ranges::find(order, kernel) - order.begin(), choice_.most);
  };
  if (has_other_code && choice_.launch == 0 && state == State::kept) {
    state = State::dropped;
    decision.dropped.push_back(kernel);
  }
  decision.captures = state == State::waiting || (state == State::dropped && leads());
  // An autotuner's trials count for it, so it may lead long before its later launches would tell.
  if (!decision.captures && state == State::dropped && in_versions_.contains(kernel) && choice_.launch == 0)
    decision.next_offer = launch + launch / 16 + 1;
  if (!decision.captures) return decision;
  state = State::capturing;

  // Some more are kept than are wanted, as the order can still change after a kernel's last offer.
  constexpr std::size_t spare = 3;
  const std::vector<std::string> kept = longest_first({State::kept}, totals);
  for (std::size_t i = choice_.most + spare; i < kept.size(); ++i) {
    kernels_.at(kept[i]).state = State::dropped;
    decision.dropped.push_back(kept[i]);
  }
  return decision;
}

void LaunchPicker::settle(const std::string& kernel, const std::string& reason) {
  kernels_[kernel] = {.state = reason.empty() ? State::kept : State::refused, .reason = reason};
}

std::vector<std::string> LaunchPicker::picked(const KernelTotals& totals) const {
  std::vector<std::string> kept = longest_first({State::kept}, totals);
  kept.resize(std::min(kept.size(), choice_.most));
  return kept;
}

std::string LaunchPicker::why_not(const std::string& kernel, const KernelTotal& total) const {
  const Kernel* known = find_mapped(kernels_, kernel);
  if (known == nullptr)
    return total.from_graphs == total.launches
               ? "it runs only in CUDA graphs that have other nodes than kernels, copies, memsets and waits for events"
               : "its launches could not be seen";
  switch (known->state) {
    case State::waiting:
      return formatted("it has no launch {}{}", choice_.launch, total.from_graphs > 0 ? " that could be captured" : "");
    case State::capturing:
      return "its process ended during the capture";
    case State::dropped:
      return "it caught up with the others too late; pick it with --kernel";
    default:
      return known->reason;
  }
}

std::map<std::string, std::string> LaunchPicker::passed_over(const KernelTotals& totals) const {
  const std::vector<std::string> chosen = picked(totals);
  const std::uint64_t shortest = chosen.size() < choice_.most ? 0 : nanoseconds_of(chosen.back(), totals);
  KernelTotals all = totals;
  for (const auto& known : kernels_) all.emplace(known.first, KernelTotal());
  std::map<std::string, std::string> reasons;
  for (const auto& [name, total] : all) {
    if (contains(chosen, name) || total.nanoseconds < shortest || !is_wanted(name)) continue;
    if (std::string reason = why_not(name, total); !reason.empty()) reasons[name] = std::move(reason);
  }
  return reasons;
}

}  // namespace cacheprobe::run
