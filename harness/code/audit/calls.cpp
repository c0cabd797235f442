#include "code/audit/calls.h"

#include <map>

#include "code/sass/flow.h"
#include "cuda/cubin.h"

namespace cacheprobe::code {
namespace {

// printf, assert and malloc are called through the address that the driver puts in constant bank 4.
bool calls_the_driver(const SassFunction& function, const Flow& flow, std::size_t call) {
  const std::vector<std::string>& target = function.code[call].operands;
  for (std::size_t i = call; !target.empty() && i-- > flow.blocks[flow.positions[call].block].begin;) {
    const Instruction& before = function.code[i];
    if (!before.operands.empty() && before.operands.front() == target.back())
      return before.opcode.starts_with("LDC") && before.operands.back().starts_with("c[0x4][");
  }
  return false;
}

}  // namespace

std::vector<FunctionCode::Call> calls_in(const SassFunction& function) {
  const std::vector<Transfer> transfers = transfers_in(function);
  const auto leaves = [](const Transfer& transfer) { return transfer.calls && transfer.targets.empty(); };
  if (std::none_of(transfers.begin(), transfers.end(), leaves)) return {};
  const Flow flow = survey_flow(transfers);
  std::vector<FunctionCode::Call> calls;
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const Instruction& call = function.code[i];
    const Position& position = flow.positions[i];
    if (!leaves(transfers[i]) || !position.reachable || calls_the_driver(function, flow, i)) continue;
    const std::string operand = call.operands.empty() ? "" : call.operands.back();
    calls.push_back({operand.starts_with("`(") ? operand.substr(2, operand.size() - 3) : "", position.loop_depth > 0,
                     position.avoidable || !call.guard.empty()});
  }
  return calls;
}

Reach reach_of(const std::string& name, const std::function<const FunctionCode*(const std::string&)>& code_of) {
  // A function is in a loop if any call of it is, and guarded if every call is.
  std::map<std::string, FunctionCode::Call> reached;
  for (std::vector<FunctionCode::Call> pending{{name}}; !pending.empty();) {
    const FunctionCode::Call call = pending.back();
    pending.pop_back();
    const auto [place, is_new] = reached.emplace(call.name, call);
    FunctionCode::Call& known = place->second;
    if (!is_new && (known.in_loop || !call.in_loop) && (call.guarded || !known.guarded)) continue;
    known = {call.name, known.in_loop || call.in_loop, known.guarded && call.guarded};
    const FunctionCode* code = code_of(call.name);
    for (std::size_t i = 0; code != nullptr && i < code->calls.size(); ++i) {
      const FunctionCode::Call& next = code->calls[i];
      pending.push_back({next.name, known.in_loop || next.in_loop, known.guarded || next.guarded});
    }
  }

  constexpr std::array drivers_own{"vprintf", "malloc", "free", "__assertfail"};
  Reach reach;
  for (const auto& [callee, call] : reached) {
    const FunctionCode* code = code_of(callee);
    if (code == nullptr && !contains(drivers_own, callee))
      reach.unseen = callee.empty() ? "it calls a function through a pointer"
                                    : "it calls " + cuda::demangled(callee) + ", whose code is elsewhere";
    for (std::size_t i = 0; code != nullptr && i < code->accesses.size(); ++i) {
      AccessFacts& facts = *reach.accesses.emplace_back(code->accesses[i]).facts;
      facts.in_loop = facts.in_loop || call.in_loop;
      facts.guarded = facts.guarded || call.guarded;
    }
  }
  return reach;
}

}  // namespace cacheprobe::code
