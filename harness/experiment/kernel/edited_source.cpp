#include "experiment/kernel/edited_source.h"

#include <filesystem>

#include "code/inputs/loaded_code.h"
#include "core/support/files.h"
#include "core/support/names.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "experiment/kernel/triton_source.h"

namespace cacheprobe::experiment {
namespace {

namespace fs = std::filesystem;

// "float4", of a parameter of the type "float4 const*".
std::string pointee_name(const std::string& type) {
  if (!type.ends_with('*')) return "";
  std::vector<std::string> words = split(type.substr(0, type.size() - 1), ' ');
  std::erase(words, "const");
  return joined(words, " ");
}

// Whether the kernel's own file is one that the user would edit: CUDA source, or PTX that is no program's.
bool is_editable(const KernelSource& source) {
  return source.ptx.is_generated || !(source.ptx.module.text.empty() || code::is_loaded_ptx(source.ptx.module.text));
}

// A bulk copy is inline PTX, most often in a helper. That is the place to edit if it is in the same file, and if no
// other access comes from it.
std::size_t line_of_bulk_copy(const KernelSource& source, const KernelAccess& access) {
  const code::SourceLine written = code::written_line(source.ptx.module, access.ids.front());
  const auto comes_from_there = [&](code::InstructionId id) {
    const code::SourceLine place = code::written_line(source.ptx.module, id);
    return place.line == written.line && place.file == written.file;
  };
  const auto shares_it = [&](const KernelAccess& other) {
    return &other != &access && other.is_bulk && std::ranges::any_of(other.ids, comes_from_there);
  };
  const bool is_alone =
      std::ranges::all_of(access.ids, comes_from_there) && std::ranges::none_of(source.accesses, shares_it);
  return written.file == access.listed.file && is_alone ? written.line : access.listed.line;
}

code::WantedHint wanted_hint(const KernelPoint& point, std::size_t index, const Policy& policy) {
  const KernelSource& source = *point.source;
  const KernelAccess& access = source.accesses[index];
  const ArgumentRef argument = point.listed(index).argument;
  const bool has_sources_name = !argument.offset && !access.listed.argument.name.empty();
  const std::string& name = has_sources_name ? access.listed.argument.name : argument.name;
  code::WantedHint hint{.label = point.label(index),
                        .file = access.listed.file,
                        .line = access.listed.line,
                        .pointer = name.substr(name.starts_with('&') ? 1 : 0),
                        .access = access.own.value(),
                        .buffer_is_written = point.may_be_written(access),
                        .argument = argument.index};
  hint.access.policy = policy;
  hint.is_bulk = access.is_bulk;
  if (access.is_bulk) hint.line = line_of_bulk_copy(source, access);
  hint.is_in_source = is_editable(source) || (hint.line > 0 && hint.file != source.ptx.file && hint.file != sass_file);
  if (hint.pointer.empty() && argument.offset) hint.pointer = argument.id();
  if (argument.index && !argument.offset) hint.element_type = pointee_name(source.parameters.at(*argument.index).type);
  for (const KernelAccess& other : source.accesses) {
    if (other.listed.op == access.listed.op && other.listed.argument == access.listed.argument)
      hint.lines_with_accesses.insert(other.listed.line);
  }
  return hint;
}

// The copies lie as the originals do, and all other files are found in the originals' folder.
std::shared_ptr<const KernelSource> compile_edited(const KernelSource& source, const code::SourceEdits& edits) {
  const TemporaryFolder folder;
  const fs::path main_file = fs::absolute(source.request.file).lexically_normal();
  code::KernelRequest request = source.request;
  request.file = folder.path() / main_file.relative_path();
  request.preamble = edits.functions;
  if (source.ptx.is_generated)
    request.nvcc_flags.insert(request.nvcc_flags.begin(), "-I" + main_file.parent_path().string());
  std::map<fs::path, std::string> files{{main_file, read_file(main_file)}};
  for (const auto& [path, text] : edits.edited_files) files[fs::absolute(path).lexically_normal()] = text;
  for (const auto& [path, text] : files) {
    const fs::path copy = folder.path() / path.relative_path();
    fs::create_directories(copy.parent_path());
    replace_file(copy, text);
    if (path != main_file && source.ptx.is_generated)
      request.nvcc_flags.insert(request.nvcc_flags.begin(), "-I" + copy.parent_path().string());
  }
  return load_kernel_source(request, source.arch);
}

// The compiler may move an access to another line, so this goes by the argument.
std::string missed_policy(const KernelPoint& point, const Policies& policies, const KernelSource& edited) {
  const int arch = edited.arch;
  for (std::size_t i = 0; i < policies.size(); ++i) {
    if (!policies[i]) continue;
    const KernelAccess& access = point.source->accesses[i];
    Access wanted = access.own.value();
    wanted.policy = *policies[i];
    const auto has_it = [&](const KernelAccess& other) {
      if (!other.own || other.listed.op != access.listed.op ||
          other.listed.argument.id() != access.listed.argument.id())
        return false;
      const SassForm got = sass_form(*other.own, arch);
      return got.modifiers == sass_form(wanted, arch).modifiers && got.hint == hint_of(wanted);
    };
    if (std::ranges::none_of(edited.accesses, has_it))
      return formatted("in the edited source, {} does not compile to {}", point.label(i), wanted.policy.name());
  }
  return edited.unchanged.audit.verdict > Verdict::unchecked
             ? "the edited source fails its audit: " + edited.unchanged.audit.reason
             : "";
}

void try_to_compile(EditedSource& version, const KernelPoint& point, const Policies& policies) try {
  if (version.edits.edited_files.empty()) {
    version.untried = "not every edit could be worked out from the source";
    return;
  }
  const std::shared_ptr<const KernelSource> edited = compile_edited(*point.source, version.edits);
  version.untried = missed_policy(point, policies, *edited);
  if (version.untried.empty()) version.code = {edited, &edited->unchanged};
} catch (const InputError&) {
  version.untried = "the source does not compile with these edits as they stand";
}

// Why edits cannot be compiled and timed; empty if they can.
std::string why_not_compiled(const KernelSource& source, const std::vector<code::WantedHint>& wanted) {
  const auto is_in_own_file = [&](const code::WantedHint& hint) {
    return hint.is_in_source && hint.file == source.ptx.file;
  };
  if (source.ptx.is_generated || std::ranges::all_of(wanted, is_in_own_file)) return "";
  if (is_editable(source)) return "the kernel came as PTX, so these edits of its source were not compiled";
  const bool has_lines = std::ranges::any_of(wanted, &code::WantedHint::is_in_source);
  return formatted("{}. `cacheprobe apply` runs a program with the winner, and needs no source",
                   has_lines ? "the kernel came ready built, so these edits were not compiled"
                             : "the kernel has no line table; build it with -lineinfo to be given the lines to edit");
}

std::vector<EditedSource> versions_of(const KernelPoint& point, const Policies& policies) {
  std::vector<code::WantedHint> wanted;
  for (std::size_t i = 0; i < policies.size(); ++i) {
    if (policies[i]) wanted.push_back(wanted_hint(point, i, *policies[i]));
  }
  if (wanted.empty()) return {{.edits = {}, .untried = "the winner is the source as it stands"}};
  if (std::vector<EditedSource> keywords = triton_sources(point, policies); !keywords.empty()) return keywords;
  if (std::string reason = why_not_compiled(*point.source, wanted); !reason.empty())
    return {{.edits = code::source_edits(wanted), .untried = std::move(reason)}};
  std::vector<EditedSource> versions{{code::source_edits(wanted)},
                                     {code::source_edits(wanted, code::Intrinsics::never)}};
  if (versions.back().edits.edited_files == versions.front().edits.edited_files) versions.pop_back();
  return versions;
}

}  // namespace

std::vector<std::vector<EditedSource>> edited_sources(const KernelPoint& point, const std::vector<Policies>& all) {
  auto sources = transformed(all, [&](const Policies& policies) { return versions_of(point, policies); });
  constexpr std::size_t most_versions = 2;
  parallel_for(most_versions * all.size(), [&](std::size_t i) {
    std::vector<EditedSource>& versions = sources[i / most_versions];
    const std::size_t version = i % most_versions;
    if (version < versions.size() && versions[version].untried.empty() && !versions[version].code)
      try_to_compile(versions[version], point, all[i / most_versions]);
  });
  return sources;
}

}  // namespace cacheprobe::experiment
