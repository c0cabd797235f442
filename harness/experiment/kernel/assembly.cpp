#include "experiment/kernel/assembly.h"

#include <algorithm>

#include "code/sass/listing.h"
#include "core/support/files.h"
#include "core/support/names.h"
#include "core/support/text.h"
#include "cuda/assemble.h"
#include "cuda/cubin.h"

namespace cacheprobe::experiment {
namespace {

using Sites = std::vector<const code::MachineAccess*>;

Sites sites_of(const KernelAccess& access, const AssembledKernel& kernel) {
  Sites sites;
  for (const code::InstructionId id : access.ids) {
    for (auto [site, end] = kernel.sites.equal_range(id); site != end; ++site) {
      if (site->second.audit.facts->op == access.audited_op()) sites.push_back(&site->second);
    }
  }
  return sites;
}

// The distinct texts that the sites have, in one.
std::string distinct_in(const Sites& sites, const auto& text_of) {
  std::set<std::string> texts;
  for (const code::MachineAccess* site : sites) texts.insert(text_of(*site));
  texts.erase("");
  return joined({texts.begin(), texts.end()}, " ");
}

AccessAudit audit_row(const KernelAccess& access, const Sites& sites) {
  const AccessResult& listed = access.listed;
  AccessAudit row{
      .ptx = "", .verdict = Verdict::ok, .facts = AccessFacts{.op = access.audited_op(), .space = "global"}};
  if (!sites.empty()) row = sites.front()->audit;
  row.sass = distinct_in(sites, [](const code::MachineAccess& site) { return site.audit.sass; });
  row.hint = distinct_in(sites, [](const code::MachineAccess& site) { return site.audit.hint; });
  AccessFacts& facts = *row.facts;
  facts.policy = distinct_in(sites, [](const code::MachineAccess& site) { return site.audit.facts->policy; });
  facts.count = static_cast<int>(sites.size());
  facts.source = listed.file == sass_file ? listed.place() : code::SourceLine{listed.file, listed.line}.text();
  facts.argument = listed.argument.index ? listed.argument.id() : listed.argument.name;
  facts.argument_name = listed.argument.index ? listed.argument.name : "";
  facts.inputs = 0;
  for (const code::MachineAccess* site : sites) {
    facts.in_loop = facts.in_loop || site->loop_depth > 0;
    facts.bytes = std::max(facts.bytes, site->audit.facts->bytes);
    if (site->audit.verdict > row.verdict)
      std::tie(row.verdict, row.reason) = std::tie(site->audit.verdict, site->audit.reason);
  }
  return row;
}

// The compiler may add modifiers, as -dlcm does, and may find out that a generic address is global.
std::string lost_policy(const Access& wanted, const Sites& sites, int arch) {
  const SassForm form = sass_form(wanted, arch);
  for (const code::MachineAccess* site : sites) {
    const auto is_kept = [&](const std::string& word) {
      return site->form.modifiers.contains(word) || (word == "SYS" && arch < 80);
    };
    if (site->form.hint != form.hint || !std::ranges::all_of(form.modifiers, is_kept))
      return formatted("it became {}, where its policy calls for {}", site->form.text(), form.text());
  }
  return "";
}

}  // namespace

cuda::Assembly assemble_entries(const KernelSource& source, const std::string& ptx,
                                const std::vector<std::string>& entries, ModulePart part) {
  // nvcc hands some of its flags on to ptxas in other words, but it is slow to start.
  std::vector<std::string> flags = source.request.nvcc_flags;
  const auto is_for_the_source = [](const std::string& flag) {
    return flag.starts_with("-I") || flag.starts_with("-D") || flag.starts_with("-std=");
  };
  if (std::ranges::all_of(flags, is_for_the_source)) flags.clear();
  const cuda::ToolkitProgram assembler = code::assembler_for(flags);
  flags.emplace_back("-lineinfo");
  // A copy of the user's code is not ours to leave in a cache folder, which others may share.
  const cuda::DiskCache no_cache({});
  const cuda::AssemblerOptions whole{.arch = source.request.arch, .flags = flags, .name = "its PTX"};
  cuda::AssemblerOptions these_alone = whole;
  these_alone.flags.insert(these_alone.flags.end(), {"-e", joined(entries, ",")});
  cuda::Assembly assembly = cuda::assemble(ptx, assembler, part == ModulePart::whole ? whole : these_alone, no_cache);
  // The module may hold the address of another kernel.
  if (!assembly.cubin && assembly.log.find("Undefined reference") != std::string::npos)
    assembly = cuda::assemble(ptx, assembler, whole, no_cache);
  return assembly;
}

AssembledKernels assemble_kernels(const KernelSource& source, const std::string& ptx,
                                  const std::vector<std::string>& entries, ModulePart part) {
  cuda::Assembly assembly = assemble_entries(source, ptx, entries, part);
  if (!assembly.cubin) return {.cubin = nullptr, .log = assembly.log};

  const TemporaryFolder folder;
  const std::string file = folder.path() / "kernel.cubin";
  replace_file(file, *assembly.cubin);
  const cuda::ToolkitProgram nvdisasm = cuda::ToolkitProgram::nvdisasm();
  const cuda::CubinFacts facts = cuda::read_cubin(*assembly.cubin).value();
  std::vector<std::string> arguments{"--print-code", "--print-line-info-inline", file};
  if (part == ModulePart::whole) {
    const auto symbol_of = [&](const std::string& entry) { return std::to_string(facts.by_kernel.at(entry).symbol); };
    arguments.insert(arguments.begin(), {"--cuda-function-index", joined(transformed(entries, symbol_of), ",")});
  }
  const ProcessResult listing = nvdisasm.run(arguments);
  if (listing.exit_code != 0) nvdisasm.report_broken(listing.errors);
  std::map<std::string, code::SassFunction> functions = code::parse_listing(listing.output);

  AssembledKernels assembled{.cubin = std::make_shared<const std::string>(std::move(*assembly.cubin))};
  for (const std::string& entry : entries) {
    const code::SassFunction& function = functions[entry];
    if (function.code.empty()) nvdisasm.report_broken("it printed no machine code for " + source.signature);
    AssembledKernel& kernel = assembled.kernels.emplace_back(AssembledKernel{function.text, {}});
    for (code::MachineAccess& site : code::machine_accesses(function, facts, entry)) {
      if (site.audit.facts->space != "local")
        kernel.sites.emplace(function.places.at(function.code[site.index].place).line, std::move(site));
    }
  }
  return assembled;
}

Variant audited_variant(const KernelSource& source, const Policies& policies, const AssembledKernel& kernel) {
  Variant variant{.sass = kernel.sass, .audit = {.verdict = Verdict::ok}};
  if (!source.unseen.empty()) variant.audit = {.verdict = Verdict::unchecked, .reason = source.unseen};
  for (std::size_t i = 0; i < source.accesses.size(); ++i) {
    const KernelAccess& access = source.accesses[i];
    const Sites sites = sites_of(access, kernel);
    variant.offsets.push_back(transformed(sites, [](const code::MachineAccess* site) {
      return static_cast<std::uint32_t>(site->index) * code::instruction_bytes;
    }));
    AccessAudit& row = variant.audit.accesses.emplace_back(audit_row(access, sites));
    const auto blame = [&](Verdict verdict, const std::string& reason) {
      if (!reason.empty() && verdict > row.verdict) std::tie(row.verdict, row.reason) = std::tie(verdict, reason);
    };
    if (sites.empty()) blame(Verdict::merged, "it has no instruction of its own any more");
    if (policies.at(i)) {
      Access wanted = access.own.value();
      wanted.policy = *policies[i];
      if (!access.is_bulk) row.ptx = ptx_instruction(wanted);
      blame(Verdict::modifier_lost, lost_policy(wanted, sites, source.arch));
    } else if (source.unchanged.cubin) {
      const AccessAudit& before = source.unchanged.audit.accesses.at(i);
      if (row.facts->policy != before.facts->policy || row.hint != before.hint)
        blame(Verdict::modifier_lost,
              formatted("it was to stay {} {}, and became {} {}", before.sass, before.hint, row.sass, row.hint));
    }
    if (row.verdict <= variant.audit.verdict) continue;
    variant.audit.verdict = row.verdict;
    variant.audit.reason = formatted("{}: {}", access.listed.label(), row.reason);
  }
  return variant;
}

}  // namespace cacheprobe::experiment
