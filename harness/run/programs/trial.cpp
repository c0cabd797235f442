#include "run/programs/trial.h"

#include <unistd.h>

#include <cmath>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/names.h"
#include "core/support/process.h"
#include "core/support/text.h"
#include "experiment/kernel/placement.h"

namespace cacheprobe::run {
namespace {

constexpr int trial_faulted = 10;
constexpr int trial_found_addresses_taken = 11;

void launch_alone(const std::filesystem::path& code, unsigned seconds) {
  const experiment::CapturedLaunch capture{load_capture(code.parent_path() / capture_file), code.parent_path()};
  const experiment::PlacedCapture placement = place_capture(capture, experiment::Placing::alone);
  for (std::size_t i = 0; i < capture.memory.size(); ++i) {
    const CapturedMemory& memory = capture.memory[i];
    if (!memory.variable.empty()) continue;
    const auto content = map_file(capture.folder / memory.file, memory.bytes);
    cuda::upload(placement.starts[i], {content.get(), static_cast<std::size_t>(memory.bytes)});
  }
  const cuda::Module module(read_file(code));
  set_captured_variables(module, capture);
  const cuda::Grid grid = experiment::captured_grid(capture);
  CUfunction function = module.function(capture.kernel, capture.carveout);
  experiment::allow_shape(function, grid);
  alarm(seconds);
  cuda::launch_kernel(function, grid, moved_parameters(capture, placement.starts));
  cuda::synchronize();
  alarm(0);
}

}  // namespace

TrialOutcome try_capture(const std::filesystem::path& code, const TrialSettings& settings) {
  constexpr double longest_s = 1e6;
  const std::vector<std::string> command{own_program(), std::string(trial_option), code,
                                         std::to_string(settings.device),
                                         formatted("{:.0f}", std::ceil(std::min(settings.time_limit_s, longest_s)))};
  // Each process has other addresses free.
  constexpr int most_tries = 4;
  int exit_code = trial_found_addresses_taken;
  for (int i = 0; i < most_tries && exit_code == trial_found_addresses_taken; ++i)
    exit_code = run_process(command).exit_code;
  return exit_code == 0               ? TrialOutcome::enough
         : exit_code == trial_faulted ? TrialOutcome::too_little
                                      : TrialOutcome::unknown;
}

int trial_main(std::span<char*> arguments) try {
  if (arguments.size() != 3) throw InputError(formatted("{} is for cacheprobe's own use", trial_option));
  const int device = std::stoi(arguments[1]);
  const cuda::Context context(device);
  if (cuda::device_attribute(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0)
    throw Unavailable("under MPS, a fault would end the program's work too");
  launch_alone(arguments[0], static_cast<unsigned>(std::stoul(arguments[2])));
  return 0;
} catch (const experiment::AddressesTaken&) {
  return trial_found_addresses_taken;
} catch (const cuda::CudaError& error) {
  if (error.code() != CUDA_ERROR_ILLEGAL_ADDRESS) throw;
  return trial_faulted;
}

}  // namespace cacheprobe::run
