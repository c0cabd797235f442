#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/result/result.h"
#include "experiment/kernel/launch_memory.h"
#include "measuring/gpu_executor.h"
#include "measuring/memory_digest.h"

namespace cacheprobe::experiment {

class KernelGpu;

// A variant of a user's kernel with a point's arguments.
class KernelLaunch final : public measuring::Launchable {
 public:
  // `known` need have only the state of L2, the number and the further counters.
  KernelLaunch(KernelGpu& gpu, std::shared_ptr<const KernelPoint> point, std::shared_ptr<const Variant> code,
               measuring::LaunchFacts known);

  void prepare() const override;
  void launch(measuring::Extent extent, std::uint64_t cycles_address) const override;

  // The same with a window of the normal priority over these bytes, in place of any that the launch has.
  [[nodiscard]] KernelLaunch with_window(const measuring::AddressRange& window) const;

  [[nodiscard]] const std::shared_ptr<const KernelPoint>& point() const { return point_; }
  [[nodiscard]] const Variant& code() const { return *code_; }

 private:
  KernelGpu* gpu_;
  std::shared_ptr<const KernelPoint> point_;
  std::shared_ptr<const Variant> code_;
  std::optional<measuring::AddressRange> window_;
};

// The memory and the modules of own kernels. It holds the buffers of one point's setup at a time. Every call throws
// std::runtime_error.
class KernelGpu {
 public:
  explicit KernelGpu(measuring::GpuExecutor& executor) : executor_(executor) {}

  // Launches it, and compares all that it writes with what the unchanged kernel writes. The check is not applicable
  // where that differs from itself. This must come before any other use of a launch with a new setup. It throws
  // if a captured launch does not write here what it wrote in its program.
  [[nodiscard]] CrossCheck check_output(const KernelLaunch& launch);

  // Frees the buffers and the modules.
  void release();

  // Puts back what an earlier launch has changed and this one reads.
  void prepare(const KernelPoint& point, const Variant& code);
  void launch_prepared(const std::optional<measuring::AddressRange>& window = {});

  // Where each of the point's `arguments.buffers` is. Two are the same or apart.
  [[nodiscard]] std::vector<measuring::AddressRange> buffer_ranges() const { return memory_.buffers; }

  [[nodiscard]] measuring::GpuExecutor& executor() const { return executor_; }

 private:
  struct Buffer {
    const LaunchMemory::Part* part;
    cuda::DeviceMemory initial = {};  // Only a buffer that the kernel changes has this.
    measuring::Digest output = {};
    bool is_read = false;
    bool varies = false;  // The unchanged kernel does not always write the same.
  };

  struct Variable {
    std::string name;
    std::uint64_t address = 0;
    std::string initial;
  };

  struct LoadedModule {
    cuda::Module module;
    std::vector<Variable> written;  // The __device__ variables that the kernel may write.
  };

  // False if the launch writes something else with its pages apart, as one that stores an address does.
  bool set_up(const KernelLaunch& launch, Placing placing);
  void run_from_start(const KernelLaunch& launch, const Variant& code, bool restores_all = true);
  [[nodiscard]] std::vector<Buffer*> differing_buffers();
  [[nodiscard]] std::map<std::string, std::string> changed_variables() const;
  void look_for_variation(const KernelLaunch& launch);
  [[nodiscard]] std::vector<const CapturedMemory*> unlike_the_program() const;
  void hold_to_the_program(const KernelLaunch& launch, std::vector<const CapturedMemory*> unlike);

  measuring::GpuExecutor& executor_;
  std::optional<measuring::MemoryDigester> digester_;
  std::shared_ptr<const KernelPoint> point_;  // Its setup is the one that the members below belong to.
  LaunchMemory memory_;
  std::vector<Buffer> buffers_;
  std::optional<cuda::ContextLimit> persisting_limit_;
  std::map<std::string, std::string> variables_output_;
  bool variables_vary_ = false;
  std::map<std::shared_ptr<const std::string>, LoadedModule> modules_;  // By their cubins.
  const LoadedModule* module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace cacheprobe::experiment
