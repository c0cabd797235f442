// Makes a point of a config that has a user's own kernel.
#include <set>

#include "core/result/signature.h"
#include "core/support/decimal.h"
#include "core/support/files.h"
#include "core/support/memo.h"
#include "core/support/names.h"
#include "core/support/number_text.h"
#include "core/support/paths.h"
#include "core/support/text.h"
#include "cuda/toolkit.h"
#include "experiment/config/keys.h"
#include "experiment/kernel/kernel_point.h"
#include "experiment/sweep/resolve.h"
#include "experiment/trace/trace_file.h"

namespace cacheprobe::experiment {
namespace {

// Takes the options' paths from the config's folder, and sets an architecture such as sm_90a.
void read_kernel_options(const Literal& options, code::KernelRequest& request) {
  constexpr std::array name_output{"-o", "--output-file", "-E", "--preprocess", "-M", "-MM", "-dlto"};
  for (const KernelOption& option : kernel_options(options)) {
    const auto refusal = [&](const std::string& why) {
      return InputError(options.where, formatted("kernel.options: {}; take {} out", why, option.flag));
    };
    if (option.flag == "-G" || option.flag == "--device-debug")
      throw refusal("a kernel that is built for the debugger makes other accesses");
    if (contains(name_output, option.flag)) throw refusal("the kernel is compiled to PTX, in a file of its own");
    if (option.path) {
      request.nvcc_flags.push_back(option.flag + (option.flag == "-I" ? "" : "=") +
                                   std::filesystem::absolute(*option.path).string());
    } else if (!option.arch) {
      request.nvcc_flags.push_back(option.word);
    } else if (option.arch == request.arch + "a" || option.arch == request.arch + "f") {
      request.arch = *option.arch;
    } else if (option.arch != request.arch && option.arch != "native") {
      throw refusal("the kernel is compiled for the GPU, which is " + request.arch);
    }
  }
}

std::shared_ptr<const KernelSource> source_for(const code::KernelRequest& request, const Target& target,
                                               bool retargets) {
  const auto refusal = [&](const std::string& why) {
    return InputError(
        formatted("a kernel of your own cannot be compiled for {} ({}): {}", target.name, request.arch, why));
  };
  if (target.arch < 70)
    throw refusal("that needs sm_70 or later; describe its accesses with [[stream]] tables instead");
  try {
    return load_kernel_source(request, target.arch, retargets);
  } catch (const InputError& error) {
    const std::string_view log = error.what();
    if (log.find("Unsupported gpu architecture") != std::string::npos ||
        log.find("option 'gpu-name'") != std::string::npos)
      throw refusal("this CUDA Toolkit does not know that architecture; use " + cuda::toolkit_that_knows(target.arch));
    throw;
  }
}

// The driver would refuse the launch with no more than "invalid value".
void check_block_fits(const KernelSource& source, const cuda::Dim3& threads, const Location& where) {
  const std::uint64_t count = std::uint64_t{threads.x} * threads.y * threads.z;
  if (count > source.most_threads) {
    throw InputError(where, formatted("launch.threads: a block of this kernel can have {} at most{}",
                                      counted(source.most_threads, "thread"),
                                      source.most_threads < 1024 ? ", by its launch bounds" : ""));
  }
  std::vector<std::uint64_t> required = source.required_threads;
  if (required.empty()) return;
  required.resize(3, 1);
  if (required != std::vector<std::uint64_t>{threads.x, threads.y, threads.z})
    throw InputError(where,
                     formatted("launch.threads: the kernel requires {}x{}x{}", required[0], required[1], required[2]));
}

class KernelResolver {
 public:
  KernelResolver(const Config& config, const Choices& choices, const Target& target)
      : config_(config), kernel_(*config.kernel), choices_(choices), target_(target) {}

  Params params;

  // Follows "=ids.count". None if the key was not typed.
  std::optional<Value> typed(const std::string& key) {
    if (!choices_.contains(key)) return std::nullopt;
    Literal literal = *choices_.at(key);
    for (std::set<std::string> seen{key}; literal.text.starts_with('=');) {
      const std::string followed(trimmed(literal.text.substr(1)));
      check_key(config_, followed, literal.where);
      if (!seen.insert(followed).second) throw InputError(literal.where, formatted("{} depends on itself", key));
      literal.text = choices_.contains(followed) ? choices_.at(followed)->text : count_of_file(followed, literal.where);
    }
    return parse_value(config_, key, literal, target_);
  }

  // The typed value or the default, which becomes one of the point's params.
  Value take(const std::string& key, const Value& otherwise) {
    return params.emplace_back(key, typed(key).value_or(otherwise)).second;
  }

  [[nodiscard]] Location where(const std::string& key) const {
    return choices_.contains(key) ? choices_.at(key)->where : kernel_.where;
  }

  Literal text(const std::string& key) { return {literal_text(take(key, "")), where(key)}; }

  // A trace makes a capture's PTX of use for GPUs that it was not made for.
  std::shared_ptr<const KernelSource> source(const std::string& default_name, bool has_trace) {
    const Literal file = text("kernel.file");
    if (file.text.empty()) throw InputError(file.where, "the [kernel] has no file; add file = \"kernel.cu\"");
    const Literal name = text("kernel.name");
    // It is compiled where it runs, even from a bundle whose streams have code for an older GPU.
    code::KernelRequest request{
        .file = path_of(file), .name = name.text.empty() ? default_name : name.text, .arch = arch_name(target_.arch)};
    read_kernel_options(text("kernel.options"), request);
    const std::string key = joined({request.file, request.name, request.arch, joined(request.nvcc_flags, "\n")}, "\n");
    return remembered(kernel_.files->sources, key, [&] {
      if (!contains(std::array{".ptx", ".cubin"}, request.file.extension())) kernel_.files->compiled.push_back(request);
      return with_location(name.where, "", [&] { return source_for(request, target_, has_trace); });
    });
  }

  cuda::Dim3 shape(const std::string& key, const std::array<std::uint64_t, 3>& most) {
    if (!choices_.contains(key))
      throw InputError(
          kernel_.where,
          formatted("{} is missing; give [launch] the `blocks` and `threads` that your program launches", key));
    std::array<std::uint64_t, 3> sizes{1, 1, 1};
    const std::vector<std::string> words = split(literal_text(take(key, "")), 'x');
    for (std::size_t i = 0; i < words.size(); ++i) {
      sizes.at(i) = leading_integer<std::uint64_t>(words[i]).value();
      if (sizes.at(i) > most.at(i))
        throw InputError(where(key),
                         formatted("{}: CUDA allows {} at most in {}", key, most.at(i), std::string_view("xyz").at(i)));
    }
    return {sizes[0], sizes[1], sizes[2]};
  }

  KernelArguments arguments(const KernelSource& source) {
    std::vector<TypedArgument> all;
    for (const ArgumentEntry& entry : kernel_.arguments) {
      TypedArgument& argument = (entry.is_field ? all.back().fields : all).emplace_back();
      argument.name = entry.name;
      argument.where = entry.where;
      for (const Key& row : argument_keys()) {
        const std::string key = entry.name + "." + row.name;
        if (const std::optional<Value> value = typed(key)) argument.keys[row.name] = {*value, where(key)};
      }
    }
    return bind_arguments(all, source.parameters, source.signature, kernel_.where, [&](const TypedArgument::Key& file) {
      return array({literal_text(file.value), file.where});
    });
  }

  // Null if the config has none.
  std::shared_ptr<const CapturedLaunch> capture() {
    if (!choices_.contains("kernel.capture")) return nullptr;
    const Literal file = text("kernel.capture");
    if (!kernel_.arguments.empty())
      throw InputError(kernel_.arguments.front().where, "kernel.capture has the arguments, so take the [[arg]] out");
    const std::filesystem::path path = path_of(file);
    return remembered(kernel_.files->captures, path, [&] {
      const Capture read = with_location(file.where, "", [&] { return load_capture(path); });
      return std::make_shared<const CapturedLaunch>(CapturedLaunch{read, path.parent_path()});
    });
  }

  void pick_accesses(KernelPoint& point) {
    point.policies.resize(point.source->accesses.size());
    std::map<std::size_t, std::string> set_by;
    for (const AccessEntry& entry : kernel_.accesses) {
      const std::string key = entry.name + ".policy";
      const std::string name = literal_text(take(key, "default"));
      const bool is_spelled = choices_.contains(key) && !choices_.at(key)->text.starts_with('=');
      const Policy policy = parse_policy(is_spelled ? choices_.at(key)->text : name);
      for (const std::size_t access : point.picked[entry.name] = picked_accesses(entry, point)) {
        if (policy.modifiers.empty()) continue;
        if (const auto [other, is_first] = set_by.emplace(access, key); !is_first) {
          throw InputError(where(key), formatted("{} and {} are both for {}; narrow one with `arg`, `line` or `op`",
                                                 other->second, key, point.listed(access).label()));
        }
        point.policies[access] =
            with_location(where(key), key, [&] { return policy_for(point.source->accesses[access], policy); });
      }
      check_name_of_access(entry, point);
    }
  }

  // A file's elements may be the lanes of a vector, which only the kernel's parameter tells.
  void check_followed_counts() const {
    for (const auto& [key, count] : followed_counts_) {
      if (*find_param(params, key) == count) continue;
      const std::string owner = key.substr(0, key.find('.'));
      throw InputError(
          where(owner + ".file"),
          formatted("another key follows {}, so give `{}` its `type`, which decides the count", key, owner));
    }
  }

 private:
  std::shared_ptr<const NpyArray> array(const Literal& file) try {
    const std::filesystem::path path = path_of(file);
    if (std::filesystem::is_other(status_of(path)))
      throw InputError(file.where, formatted("{} is a pipe or a device; save it as a .npy file", path.string()));
    return remembered(kernel_.files->arrays, path,
                      [&] { return std::make_shared<const NpyArray>(parse_npy(read_file(path), path)); });
  } catch (const std::system_error& error) {
    throw InputError(file.where, error.what());
  }

  // Only the count of a file can be followed though it was not typed.
  std::string count_of_file(const std::string& key, const Location& follower) {
    const std::string owner = key.substr(0, key.find('.'));
    if (!key.ends_with(".count") || !choices_.contains(owner + ".file"))
      throw InputError(follower, formatted("{} is not set, so it cannot be followed", key));
    const Literal* const* type = find_mapped(choices_, owner + ".type");
    const std::size_t lanes = type != nullptr ? element_type((*type)->text).value_or(ElementType()).lanes : 1;
    followed_counts_.emplace_back(key, array(*choices_.at(owner + ".file"))->size() / lanes);
    return literal_text(followed_counts_.back().second);
  }

  const Config& config_;
  const KernelEntry& kernel_;
  const Choices& choices_;
  const Target& target_;
  Params followed_counts_;
};

}  // namespace

Point resolve_kernel_point(const Config& config, const Choices& choices, NamedFiles& files) {
  Point point;
  point.target = files.target(*choices.at("target"));
  KernelResolver resolver(config, choices, *point.target);
  point.local = resolver.take("target", "") == Value(local_target_name);
  const std::shared_ptr<const CapturedLaunch> capture = resolver.capture();
  KernelPoint own{.source = resolver.source(capture ? capture->kernel : "", has_stored_trace(capture.get())),
                  .capture = capture};
  own.grid.blocks = resolver.shape("launch.blocks", {0x7fffffff, 65535, 65535});
  own.grid.threads = resolver.shape("launch.threads", {1024, 1024, 64});
  check_block_fits(*own.source, own.grid.threads, resolver.where("launch.threads"));
  own.grid.shared_bytes = std::get<std::uint64_t>(resolver.take("launch.shared", std::uint64_t{0}));
  own.grid.cooperative = resolver.take("launch.cooperative", "false") == Value("true");
  if (const Value carveout = resolver.take("launch.carveout", "default"); carveout != Value("default"))
    own.carveout = std::get<std::uint64_t>(carveout);
  if (choices.contains("launch.cluster")) own.grid.cluster = resolver.shape("launch.cluster", {16, 16, 16});

  const auto as_captured = [&] { return captured_arguments(*own.capture, own.source->parameters); };
  own.arguments = own.capture ? with_location(resolver.where("kernel.capture"), "kernel.capture", as_captured)
                              : resolver.arguments(*own.source);
  const Params argument_params = std::exchange(own.arguments.params, {});
  resolver.params.insert(resolver.params.end(), argument_params.begin(), argument_params.end());
  resolver.check_followed_counts();
  own.setup = formatted("{}\n", static_cast<const void*>(own.source.get()));
  for (const auto& [key, value] : resolver.params) own.setup += formatted("{}={}\n", key, literal_text(value));

  point.launch.cache = named<CacheState>(literal_text(resolver.take("launch.cache", "cold"))).value();
  resolver.pick_accesses(own);
  point.params = std::move(resolver.params);
  point.params.emplace(point.params.begin(), "kernel", own.source->signature);
  point.own = std::make_shared<const KernelPoint>(std::move(own));
  return point;
}

}  // namespace cacheprobe::experiment
