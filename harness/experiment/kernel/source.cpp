#include "experiment/kernel/source.h"

#include <algorithm>

#include "code/inputs/inputs.h"
#include "core/support/decimal.h"
#include "core/support/names.h"
#include "core/support/text.h"
#include "core/target/target.h"
#include "cuda/assemble.h"
#include "cuda/cubin.h"
#include "experiment/kernel/assembly.h"
#include "experiment/kernel/bulk_access.h"
#include "experiment/kernel/cubin_source.h"
#include "experiment/kernel/parameter_uses.h"

namespace cacheprobe::experiment {
namespace {

// The policy that the PTX asks for, with what only the machine code shows: the priority of its hint, and -dlcm.
Policy own_policy(const code::PtxAccess& ptx, const code::MachineAccess* site, int arch) {
  Access access = ptx.access;
  const auto add = [&](const std::string& name) {
    Policy longer = access.policy;
    const Modifier* row = parse_policy(name).modifiers.front();
    if (longer.in(row->slot) != nullptr) return;
    longer.modifiers.insert(std::ranges::upper_bound(longer.modifiers, row), row);
    if (clash_in(longer).empty()) access.policy = longer;
  };
  if (!ptx.scope.empty()) add("relaxed." + ptx.scope);
  if (site != nullptr && site->form.hint) add(site->form.hint->priority);
  if (site != nullptr && site->form.modifiers.contains("STRONG") && site->form.modifiers.contains("GPU")) add("cg");
  if (site != nullptr && site->form.modifiers.contains("EF")) add("cs");
  return ptx.scope.empty() ? as_compiled(access, arch).policy : access.policy;
}

std::string own_policy_name(const code::PtxAccess& ptx, const Policy& own, const code::MachineAccess& site) {
  std::vector<std::string> words = split(own.name(), '.');
  if (!ptx.scope.empty()) std::ranges::replace(words, std::string("relaxed"), ptx.ordering);
  if (site.form.hint) std::ranges::replace(words, site.form.hint->priority, site.form.hint->text());
  if (site.audit.hint != unknown_hint) return joined(words, ".");
  return own.modifiers.empty() ? unknown_hint : formatted("{} with an {}", joined(words, "."), unknown_hint);
}

// Sorts the instructions of a kernel, and of the functions that it calls, into accesses.
class AccessLister {
 public:
  AccessLister(const KernelSource& source, const AssembledKernel& kernel) : source_(source), kernel_(kernel) {}

  void add_function(const std::string& name, const code::PtxFunction& function) {
    const auto first_site =
        function.code.empty() ? kernel_.sites.end() : kernel_.sites.lower_bound(function.code.front().id);
    if (first_site == kernel_.sites.end() || first_site->first > function.code.back().id) return;
    code::PtxBases bases = code::ptx_address_bases(source_.ptx.module, name);
    std::map<code::InstructionId, code::PtxAccess> with_policies;
    for (code::PtxAccess& ptx : code::ptx_accesses(function, bases))
      with_policies.emplace(ptx.instruction->id, std::move(ptx));
    for (const code::PtxInstruction& instruction : function.code) {
      const auto found = kernel_.sites.find(instruction.id);
      const code::MachineAccess* site = found != kernel_.sites.end() ? &found->second : nullptr;
      const code::PtxAccess* ptx = find_mapped(with_policies, instruction.id);
      // An instruction with no site may have become a part of a wider one, which needs the same policy on all.
      if (site == nullptr && (ptx == nullptr || ptx->access.addressing != Addressing::global)) continue;
      const bool sass_tells = site != nullptr && !site->audit.facts->argument.empty();
      const std::string base = sass_tells ? site->audit.facts->argument : bases[instruction.id].argument;
      if (const auto copy = code::bulk_copy(instruction, function); copy && site != nullptr) {
        add_bulk(instruction, *copy, *site, copy->has_tensor_map ? copy->map : base);
      } else {
        add(instruction, ptx, site, base);
      }
    }
  }

  [[nodiscard]] std::vector<KernelAccess> accesses() {
    std::erase_if(accesses_, [](const KernelAccess& access) { return access.listed.policy.empty(); });
    const std::filesystem::path main_file = source_.request.file.filename();
    std::ranges::stable_sort(accesses_, {}, [&](const KernelAccess& access) {
      const AccessResult& listed = access.listed;
      return std::tuple(std::filesystem::path(listed.file).filename() != main_file, listed.file, listed.line);
    });
    return std::move(accesses_);
  }

 private:
  // Adds the instruction to its access. `loop_end` stands for its line where there is no line table.
  KernelAccess& join(const code::PtxInstruction& instruction, const std::string& op, const std::string& base,
                     std::size_t loop_end, const std::string& hints) {
    const code::SourceLine& place = instruction.place;
    const bool has_line_table = source_.ptx.is_generated || place.file != source_.ptx.file;
    const auto [known, is_new] = places_.emplace(
        std::tuple(op, base, place.file, has_line_table ? place.line : loop_end, hints), accesses_.size());
    if (is_new)
      accesses_.push_back({.listed = {.op = op,
                                      .argument = argument_named(base, source_.parameters),
                                      .file = place.file,
                                      .line = place.line}});
    accesses_[known->second].ids.push_back(instruction.id);
    return accesses_[known->second];
  }

  void add_bulk(const code::PtxInstruction& instruction, const code::BulkCopy& copy, const code::MachineAccess& site,
                const std::string& base) {
    const std::string hints = formatted("bulk {} {} {}", site.audit.hint, copy.takes_hint, copy.has_idle_hint);
    describe_bulk_access(join(instruction, listed_op(site), base, instruction.id, hints), site, &copy);
  }

  void add(const code::PtxInstruction& instruction, const code::PtxAccess* ptx, const code::MachineAccess* site,
           const std::string& base) {
    const std::string op = ptx != nullptr ? name_of(ptx->access.op) : listed_op(*site);
    // Only the SASS tells what a hint is. An instruction that has none of its own was merged into a neighbour.
    if (site != nullptr) last_hint_ = site->audit.hint;
    const std::string hints = ptx == nullptr ? ""
                                             : formatted("{} {} {}", ptx->access.policy.name(), ptx->ordering,
                                                         ptx->cache_hint.empty() ? "" : last_hint_);
    KernelAccess& access = join(instruction, op, base, ptx != nullptr ? ptx->loop_end : 0, hints);
    if (ptx != nullptr) access.instructions.push_back(*ptx);
    if (site == nullptr) return;

    access.listed.policy = "default";
    access.may_be_shared = access.may_be_shared || (site->audit.facts->space == "generic" && base.empty());
    access.has_mixed_hint = access.has_mixed_hint || site->audit.hint == unknown_hint ||
                            (site->form.hint && site->form.hint->sixteenths < 16);
    if (ptx == nullptr) return;
    Access own = access.own && access.own->type.bytes() > ptx->access.type.bytes() ? *access.own : ptx->access;
    own.policy = own_policy(*ptx, site, source_.arch);
    access.listed.policy = own_policy_name(*ptx, own.policy, *site);
    if (own.does().moves_data() && !ptx->ordering.starts_with("mmio")) access.own = own;
  }

  const KernelSource& source_;
  const AssembledKernel& kernel_;
  std::vector<KernelAccess> accesses_;
  std::string last_hint_;
  std::map<std::tuple<std::string, std::string, std::string, std::size_t, std::string>, std::size_t> places_;
};

// The marked copy has other lines than the PTX, so the message comes from assembling that as it was read.
InputError assembly_error(const KernelSource& source, const std::string& log) {
  const cuda::Assembly as_read =
      cuda::assemble(source.ptx.module.text, cuda::ToolkitProgram::ptxas(),
                     {.arch = source.request.arch, .name = source.ptx.file}, cuda::DiskCache({}));
  return code::ptxas_error(as_read.cubin ? log : as_read.log, source.ptx);
}

// ptxas still refuses an instruction that the architecture lacks.
void retarget(code::KernelPtx& ptx, int arch) {
  const std::string old = ptx.module.target;
  const int made_for = leading_integer<int>(old.substr(old.find('_') + 1)).value_or(arch);
  const std::string wanted = arch_name(std::min(made_for, arch));
  if (made_for == arch || wanted == old) return;
  const auto is_target = [](const code::PtxStatement& statement) { return statement.text.starts_with(".target "); };
  const auto statement = std::ranges::find_if(ptx.module.statements, is_target);
  if (statement == ptx.module.statements.end()) return;
  std::string text = ptx.module.text;
  text.replace(statement->begin, statement->end - statement->begin, ".target " + wanted);
  ptx.module = code::parse_ptx(std::move(text), ptx.is_generated ? "" : ptx.file);
}

}  // namespace

ArgumentRef argument_named(const std::string& base, const std::vector<code::KernelParameter>& parameters) {
  if (!base.starts_with("arg")) return {.name = base};
  const std::size_t index = leading_integer<std::size_t>(base.substr(3)).value();
  const code::KernelParameter& parameter = parameters.at(index);
  if (!parameter.is_aggregate) return {.index = index, .name = parameter.name};
  const std::size_t plus = base.find('+');
  const std::size_t offset =
      plus == std::string::npos ? 0 : leading_integer<std::size_t>(base.substr(plus + 1)).value();
  return {.index = index,
          .offset = offset,
          .name = parameter.name.empty() ? "" : formatted("{}+{}", parameter.name, offset)};
}

bool KernelSource::may_touch(const ArgumentRef& buffer, bool (KernelAccess::*does)() const) const {
  return !unseen.empty() || std::ranges::any_of(accesses, [&](const KernelAccess& access) {
    const ArgumentRef& own = access.listed.argument;
    const bool is_same = own.index ? own.id() == buffer.id() : own.name == buffer.name;
    return (access.*does)() && (is_same || own.label().empty() || access.has_tensor_map);
  });
}

bool KernelSource::may_be_written(const KernelAccess& access) const {
  const ArgumentRef& pointer = access.listed.argument;
  if (!unseen.empty()) return true;
  return pointer.label().empty() ? std::ranges::any_of(accesses, &KernelAccess::may_write)
                                 : may_touch(pointer, &KernelAccess::may_write);
}

std::shared_ptr<const KernelSource> load_kernel_source(const code::KernelRequest& request, int arch, bool retargets) {
  if (code::code_kind_of(request.file) == code::CodeKind::binary) return load_cubin_source(request, arch);
  const auto source = std::make_shared<KernelSource>();
  source->request = request;
  source->arch = arch;
  source->ptx = code::kernel_ptx(request);
  if (retargets) retarget(source->ptx, arch);
  const code::PtxModule& module = source->ptx.module;
  // PTX for one architecture alone, as for sm_90a, must be assembled for that.
  if (module.target.starts_with(request.arch) && module.target.size() == request.arch.size() + 1)
    source->request.arch = module.target;
  const std::string& entry = source->ptx.entry;
  source->signature = cuda::demangled(entry);
  source->parameters = code::kernel_parameters(module, entry, source->ptx.is_generated ? "" : request.file);
  source->variables = module.global_variables;
  const KernelUses uses = kernel_uses(module, entry);
  source->most_threads = std::min<std::uint64_t>(uses.most_threads, 1024);
  source->required_threads = uses.required_threads;

  const AssembledKernels assembled =
      assemble_kernels(*source, code::print_ptx(module, code::LineTable::instruction_ids), {entry});
  if (!assembled.cubin) throw assembly_error(*source, assembled.log);
  AccessLister lister(*source, assembled.kernels.front());
  for (const auto& [name, function] : module.functions) lister.add_function(name, function);
  source->accesses = lister.accesses();
  // The files in the line table of a user's PTX may have changed since it was made.
  const auto was_just_read = [&](const KernelAccess& access) { return access.listed.file == source->ptx.file; };
  if (source->ptx.is_generated || std::ranges::all_of(source->accesses, was_just_read))
    source->excerpts = source_excerpts(transformed(source->accesses, &KernelAccess::listed));
  source->unchanged = audited_variant(*source, Policies(source->accesses.size()), assembled.kernels.front());
  source->unchanged.cubin = assembled.cubin;
  source->unchanged.entry = entry;
  return source;
}

}  // namespace cacheprobe::experiment
