#include "pipeline/planning.h"

namespace cacheprobe {

std::vector<Plan> plan_and_compile(const std::vector<Config>& configs, const Target& local, const Toolchain& toolchain,
                                   KernelSet& kernels) {
  const RegistersOf registers_of = [&](const Point& point) { return kernels.registers_of(point); };
  // The first expansion finds the kernels. Expectations wait for the second, as they can pick points by their blocks.
  for (const Config& config : configs) static_cast<void>(expand_sweep(config, local, registers_of));
  kernels.compile_new(toolchain);
  std::vector<Plan> plans;
  do {
    plans.clear();
    for (const Config& config : configs) plans.push_back(make_plan(config, local, registers_of));
  } while (kernels.compile_new(toolchain));
  kernels.add(points_of(plans));
  return plans;
}

Plan compiled_plan(const Config& config, const Target& local, const Toolchain& toolchain) {
  KernelSet kernels;
  return std::move(plan_and_compile({config}, local, toolchain, kernels).front());
}

}  // namespace cacheprobe
