#include "experiment/kernel/cubin_source.h"

#include <algorithm>

#include "code/sass/calls.h"
#include "core/support/names.h"
#include "core/support/text.h"
#include "core/target/target.h"
#include "experiment/kernel/bulk_access.h"
#include "experiment/kernel/cubin_variants.h"
#include "experiment/kernel/parameter_uses.h"

namespace cacheprobe::experiment {
namespace {

// The block that closes the innermost loop round an instruction; 0 if it is in none.
std::size_t end_of_loop_round(const code::ControlFlow& flow, std::size_t instruction) {
  const std::size_t own = flow.block_of[instruction];
  for (std::size_t b = own; flow.blocks[own].loop_depth > 0 && b < flow.blocks.size(); ++b) {
    if (std::ranges::any_of(flow.successors[b], [&](std::size_t next) { return next <= own; })) return b + 1;
  }
  return 0;
}

// `cg` and `relaxed.gpu` are one instruction, and so is an acquire. It counts as ordered, so that tuning leaves it
// alone.
Policy policy_in_sass(const code::MachineAccess& site) {
  const std::vector<Policy>& spellings = *site.policies;
  const auto is_relaxed = [](const Policy& each) {
    return each.has("relaxed.cta") || each.has("relaxed.gpu") || each.has("relaxed.sys");
  };
  const auto ordered = std::ranges::find_if(spellings, is_relaxed);
  Policy policy = ordered != spellings.end() ? *ordered : spellings.front();
  if (site.form.hint) {
    const Modifier* row = parse_policy(site.form.hint->priority).modifiers.front();
    policy.modifiers.insert(std::ranges::upper_bound(policy.modifiers, row), row);
  }
  return policy;
}

void read_own_policy(KernelAccess& access, const code::MachineAccess& site) {
  const AccessFacts& facts = *site.audit.facts;
  if (is_bulk(site)) return describe_bulk_access(access, site, nullptr);
  const std::optional<Op> op = named<Op>(facts.op);
  access.listed.policy = op ? "unknown" : "default";
  if (!op || site.policies == nullptr) return;
  const Policy policy = policy_in_sass(site);
  const bool is_ordered = policy.in(Slot::ordering) != nullptr;
  access.has_mixed_hint = site.audit.hint == unknown_hint || (site.form.hint && site.form.hint->sixteenths < 16);
  access.listed.policy = policy.name();
  if (is_ordered || access.has_mixed_hint) {
    access.listed.policy = is_ordered ? facts.policy : site.policies->front().name();
    if (site.form.hint || access.has_mixed_hint) access.listed.policy += " with " + site.audit.hint;
  }
  if (!operation(*op).moves_data() || site.audit.sass.find("MMIO") != std::string::npos) return;
  static const std::map<int, const char*> types{{1, "u8"},  {2, "u16"},     {4, "u32"},
                                                {8, "u64"}, {16, "v4.u32"}, {32, "v4.u64"}};
  if (access.own && access.own->type.bytes() >= facts.bytes) return;
  access.own = {.op = *op,
                .addressing = facts.space == "generic" ? Addressing::generic : Addressing::global,
                .policy = policy,
                .type = parse_data_type(types.at(facts.bytes))};
}

std::vector<KernelAccess> accesses_in_cubin(const code::KernelCubin& cubin) {
  std::vector<KernelAccess> accesses;
  std::map<std::string, std::size_t> known;
  for (const code::MachineAccess& site : cubin.accesses) {
    const AccessFacts& facts = *site.audit.facts;
    const code::SourceLine& place = cubin.function.places.at(cubin.function.code[site.index].place);
    const bool has_line = place.line > 0;
    const std::string key =
        formatted("{} {} {} {} {} {} {} {}", listed_op(site), facts.argument, site.form.text(), site.audit.hint,
                  site.audit.sass.find("MMIO") != std::string::npos, has_line,
                  has_line ? place.line : end_of_loop_round(cubin.function.flow, site.index), place.file);
    const auto [found, is_new] = known.emplace(key, accesses.size());
    if (is_new) {
      accesses.push_back({.listed = {.op = listed_op(site),
                                     .argument = argument_named(facts.argument, cubin.parameters),
                                     .file = has_line ? place.file : sass_file,
                                     .line = has_line ? place.line : site.index * code::instruction_bytes},
                          .may_be_shared = facts.space == "generic" && facts.argument.empty(),
                          .is_in_cubin = true});
    }
    accesses[found->second].ids.push_back(site.index);
    read_own_policy(accesses[found->second], site);
  }
  const std::string& main_file = cubin.function.places.at(cubin.function.code.front().place).file;
  std::ranges::stable_sort(accesses, {}, [&](const KernelAccess& access) {
    return std::tuple(access.listed.file != main_file, access.listed.file, access.listed.line);
  });
  return accesses;
}

// The files in a line table may have changed since the cubin was made, so only machine code is shown.
std::vector<SourceExcerpt> excerpts_of_sass(const KernelSource& source) {
  const std::string& text = source.cubin->function.text;
  std::vector<SourceExcerpt> excerpts;
  for (const KernelAccess& access : source.accesses) {
    if (access.listed.file != sass_file) continue;
    const std::size_t begin = text.find("*/ ", text.find(formatted("/*{:04x}*/", access.listed.line))) + 3;
    excerpts.push_back({.file = sass_file,
                        .first_line = access.listed.line,
                        .lines = {text.substr(begin, text.find('\n', begin) - begin)}});
  }
  return excerpts;
}

}  // namespace

std::shared_ptr<const KernelSource> load_cubin_source(const code::KernelRequest& request, int arch) {
  const auto source = std::make_shared<KernelSource>();
  const code::KernelCubin& cubin = source->cubin.emplace(code::kernel_cubin(request, arch));
  source->request = request;
  source->request.arch = arch_name(cubin.facts.arch);
  source->arch = cubin.facts.arch;
  source->ptx.file = request.file;
  source->ptx.entry = cubin.entry;
  source->signature = cuda::demangled(cubin.entry);
  source->parameters = cubin.parameters;
  const KernelUses uses = kernel_uses(cubin);
  source->most_threads = std::min<std::uint64_t>(uses.most_threads, 1024);
  source->required_threads = uses.required_threads;
  for (const auto& [name, variable] : cubin.facts.variables) {
    if (!variable.is_constant) source->variables.insert(name);
  }
  // With -rdc or -G, a function that is not inlined has a section of its own.
  const code::FunctionCode own{.accesses = {}, .calls = code::calls_in(cubin.function)};
  source->unseen = code::accesses_with_callees(cubin.entry, [&](const std::string& name) {
                     return name == cubin.entry ? &own : nullptr;
                   }).unseen;
  source->accesses = accesses_in_cubin(cubin);
  source->excerpts = excerpts_of_sass(*source);
  source->unchanged = unpatched_variant(*source);
  return source;
}

}  // namespace cacheprobe::experiment
