#include "experiment/kernel/kernel_gpu.h"

#include <algorithm>
#include <future>
#include <utility>

#include "core/support/files.h"
#include "core/support/memo.h"
#include "core/support/names.h"
#include "core/support/text.h"
#include "cuda/cubin.h"

namespace cacheprobe::experiment {
namespace {

measuring::LaunchFacts kernel_facts(const KernelPoint& point, const Variant& code, measuring::LaunchFacts facts) {
  const auto has = [&](const char* op) {
    return std::ranges::any_of(point.source->accesses, [&](const auto& access) { return access.audited_op() == op; });
  };
  facts.kernel = code.entry;
  facts.phases = {{.prefetches = has("prefetch")}};
  facts.others = {.bulk_copies = has("bulk"), .atoms = has("atomic"), .textures = has("texture")};
  if (!point.source->unseen.empty() || has("unknown")) facts.others = OtherAccesses::all();
  // Another variant may have left evict-last lines.
  facts.keeps_lines = point.source->arch >= 80;
  return facts;
}

// The order of atomics can be the same twice by chance.
constexpr int most_tries_to_vary = 8;

void copy_on_device(const cuda::DeviceRange& to, const cuda::DeviceMemory& from) {
  if (from.bytes() == 0) return;
  CACHEPROBE_CUDA(cuMemcpyDtoD, cuda::device_pointer(to.address), cuda::device_pointer(from.address()), to.bytes);
}

}  // namespace

KernelLaunch::KernelLaunch(KernelGpu& gpu, std::shared_ptr<const KernelPoint> point,
                           std::shared_ptr<const Variant> code, measuring::LaunchFacts known)
    : Launchable(kernel_facts(*point, *code, std::move(known))),
      gpu_(&gpu),
      point_(std::move(point)),
      code_(std::move(code)) {}

void KernelLaunch::prepare() const { gpu_->prepare(*point_, *code_); }

void KernelLaunch::launch(measuring::Extent /*extent*/, std::uint64_t /*cycles_address*/) const {
  gpu_->launch_prepared(window_);
}

KernelLaunch KernelLaunch::with_window(const measuring::AddressRange& window) const {
  KernelLaunch windowed = *this;
  windowed.window_ = window;
  return windowed;
}

void KernelGpu::prepare(const KernelPoint& point, const Variant& code) {
  if (!point_ || point_->setup != point.setup) throw std::logic_error("a launch was not set up");
  module_ = &remembered(modules_, code.cubin, [&] {
    LoadedModule loaded{cuda::Module(*code.cubin), {}};
    if (point.capture) set_captured_variables(loaded.module, *point.capture);
    for (const std::string& name : point.source->variables) {
      if (!point.source->may_touch({.name = "&" + cuda::demangled(name)}, &KernelAccess::may_write)) continue;
      if (const auto range = loaded.module.variable(name))
        loaded.written.push_back({name, range->address, cuda::download(*range)});
    }
    return loaded;
  });
  function_ = module_->module.function(code.entry, point.carveout);
  allow_shape(function_, point.grid);
  for (const Variable& variable : module_->written) cuda::upload(variable.address, variable.initial);
  for (const Buffer& buffer : buffers_) {
    if (buffer.is_read) copy_on_device(buffer.part->range, buffer.initial);
  }
}

void KernelGpu::launch_prepared(const std::optional<measuring::AddressRange>& window) {
  cuda::Grid grid = point_->grid;
  grid.window = window ? cuda::normal_window(window->begin, window->bytes()) : memory_.window;
  try {
    cuda::launch_kernel(function_, grid, memory_.parameters);
  } catch (const cuda::CudaError& error) {
    if (error.code() != CUDA_ERROR_INVALID_VALUE && error.code() != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) throw;
    throw std::runtime_error(
        formatted("the kernel cannot be launched in this shape; its __launch_bounds__, its registers or its cluster "
                  "may allow fewer launch.threads: {}",
                  error.what()));
  }
}

void KernelGpu::run_from_start(const KernelLaunch& launch, const Variant& code, bool restores_all) {
  prepare(*launch.point(), code);
  for (const Buffer& buffer : buffers_) {
    if (restores_all && !buffer.is_read) copy_on_device(buffer.part->range, buffer.initial);
  }
  executor_.watch().during(&launch, [&] {
    launch_prepared();
    cuda::synchronize();
    return true;
  });
}

std::vector<KernelGpu::Buffer*> KernelGpu::differing_buffers() {
  std::vector<Buffer*> differing;
  for (Buffer& buffer : buffers_) {
    if (!buffer.varies && digester_.value().of(buffer.part->range, buffer.part->offset) != buffer.output)
      differing.push_back(&buffer);
  }
  return differing;
}

// One that is as it began may hold an address, which differs from module to module.
std::map<std::string, std::string> KernelGpu::changed_variables() const {
  std::map<std::string, std::string> changed;
  for (const Variable& variable : module_->written) {
    std::string now = cuda::download({variable.address, variable.initial.size()});
    if (now != variable.initial) changed[variable.name] = std::move(now);
  }
  return changed;
}

void KernelGpu::look_for_variation(const KernelLaunch& launch) {
  run_from_start(launch, point_->source->unchanged);
  for (Buffer* buffer : differing_buffers()) buffer->varies = true;
  variables_vary_ = variables_vary_ || changed_variables() != variables_output_;
}

// The captured memory that the first launch here has left otherwise than the program's did.
std::vector<const CapturedMemory*> KernelGpu::unlike_the_program() const {
  std::vector<const CapturedMemory*> unlike;
  if (!point_->capture) return unlike;
  for (const CapturedMemory& captured : point_->capture->memory) {
    std::uint64_t now = captured.variable.empty() ? 0 : captured.digest_before;
    if (const auto range = variable_in(module_->module, captured)) now = memory_digest(cuda::download(*range));
    for (const Buffer& buffer : buffers_) {
      if (buffer.part->captured == &captured) now += buffer.output.front();
    }
    if (now != captured.digest_after) unlike.push_back(&captured);
  }
  return unlike;
}

// A replay that computes something else makes other accesses too. Memory that differs from launch to launch is excused.
void KernelGpu::hold_to_the_program(const KernelLaunch& launch, std::vector<const CapturedMemory*> unlike) {
  const auto varies = [&](const CapturedMemory* captured) {
    const auto is_a_varying_part = [&](const Buffer& b) { return b.part->captured == captured && b.varies; };
    return captured->variable.empty() ? std::ranges::any_of(buffers_, is_a_varying_part) : variables_vary_;
  };
  for (int i = 0; i < most_tries_to_vary && !std::ranges::all_of(unlike, varies); ++i) look_for_variation(launch);
  // Stale pointers would go unseen behind that excuse.
  if (!memory_.may_have_stale_pointers) std::erase_if(unlike, varies);
  if (unlike.empty()) return;
  std::vector<std::string> names;
  for (const CapturedMemory* captured : unlike) {
    if (!captured->variable.empty()) names.push_back(cuda::demangled(captured->variable));
    for (const LaunchMemory::Part& part : memory_.parts) {
      if (part.captured == captured) names.push_back(part.label);
    }
  }
  std::string message = formatted(
      "the replay does not write what the launch wrote in its program, in {}, so it is not measured; unless the config "
      "was edited, the launch depends on another stream, the host or another GPU",
      joined(names, " or "));
  if (memory_.may_have_stale_pointers) message += ", or on stored pointers whose addresses were taken this time";
  if (!point_->source->cubin)
    message +=
        "; or this ptxas rounds otherwise than the program's, and a capture's config needs file = \"kernel.cubin\"";
  throw std::runtime_error(message);
}

void KernelGpu::release() {
  point_.reset();
  buffers_.clear();
  memory_ = {};
  persisting_limit_.reset();
  modules_.clear();
}

// What the kernel writes is found by running it, so nothing rests on following its pointers.
bool KernelGpu::set_up(const KernelLaunch& launch, Placing placing) {
  const KernelPoint& point = *launch.point();
  release();
  const Target& target = executor_.gpu().target;
  std::future<std::string> cubin;
  if (!digester_) cubin = std::async(std::launch::async, measuring::digest_cubin, target.arch);
  memory_ = launch_memory(point, placing);
  const measuring::MemoryDigester& digester = digester_ ? *digester_ : digester_.emplace(target, cubin.get());
  for (const LaunchMemory::Part& part : memory_.parts)
    buffers_.push_back({.part = &part, .output = digester.of(part.range, part.offset)});
  if (point.capture && point.capture->persisting_bytes > 0)
    persisting_limit_.emplace(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, point.capture->persisting_bytes);

  point_ = launch.point();
  try {
    run_from_start(launch, point.source->unchanged);
    for (Buffer& buffer : buffers_) {
      const LaunchMemory::Part& part = *buffer.part;
      const measuring::Digest before = std::exchange(buffer.output, digester.of(part.range, part.offset));
      if (buffer.output == before) continue;
      buffer.initial = memory_for(part.label, part.range.bytes);
      cuda::upload(buffer.initial.address(), part.initial);
      buffer.is_read = part.may_be_read;
    }
    variables_output_ = changed_variables();
    variables_vary_ = false;
    std::vector<const CapturedMemory*> unlike = unlike_the_program();
    if (!unlike.empty() && placing == Placing::pages_apart) return false;
    for (LaunchMemory::Part& part : memory_.parts) part.initial = {};
    memory_.on_host.clear();

    // Putting a buffer back disturbs a warm L2, so one that is only written is left as it is, if that changes nothing.
    run_from_start(launch, point.source->unchanged, false);
    if (!differing_buffers().empty() || changed_variables() != variables_output_) {
      for (Buffer& buffer : buffers_) buffer.is_read = true;
      look_for_variation(launch);
    }
    hold_to_the_program(launch, std::move(unlike));
    return true;
  } catch (const std::runtime_error&) {
    point_.reset();
    throw;
  }
}

CrossCheck KernelGpu::check_output(const KernelLaunch& launch) {
  const bool is_new = !point_ || point_->setup != launch.point()->setup;
  if (is_new && !set_up(launch, best_placing(*launch.point()))) set_up(launch, Placing::as_in_program);
  std::vector<Buffer*> differing;
  bool variables_differ = false;
  if (&launch.code() != &point_->source->unchanged) {
    run_from_start(launch, launch.code());
    differing = differing_buffers();
    variables_differ = changed_variables() != variables_output_;
  }
  const auto is_unexplained = [&] {
    return !std::ranges::all_of(differing, &Buffer::varies) || (variables_differ && !variables_vary_);
  };
  for (int i = 0; i < most_tries_to_vary && is_unexplained(); ++i) look_for_variation(launch);

  const bool fails = is_unexplained();
  std::vector<std::string> names;
  for (Buffer& buffer : buffers_) {
    if (fails ? !buffer.varies && contains(differing, &buffer) : buffer.varies) names.push_back(buffer.part->label);
  }
  if (fails ? variables_differ && !variables_vary_ : variables_vary_) names.emplace_back("its __device__ variables");
  if (fails)
    return {"output", Outcome::fail,
            formatted("its output differs from the unchanged kernel's, in {}", joined(names, ", "))};
  if (!names.empty()) {
    return {"output", Outcome::not_applicable,
            formatted("the unchanged kernel's output differs from one launch to the next in {}, as with float atomics, "
                      "so that could not be compared{}",
                      joined(names, ", "),
                      point_->capture ? ", nor the rest of its allocation with what the program wrote" : "")};
  }
  const bool writes = !variables_output_.empty() ||
                      std::ranges::any_of(buffers_, [](const Buffer& b) { return b.initial.bytes() > 0; });
  if (!writes)
    return {"output", Outcome::not_applicable,
            "the kernel changes none of its memory with these arguments, so there is no output to compare"};
  return {"output", Outcome::pass, ""};
}

}  // namespace cacheprobe::experiment
