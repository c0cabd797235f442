#pragma once

#include <functional>

#include "cuda/driver.h"
#include "measuring/launchable.h"

namespace cacheprobe::measuring {

// After a kernel's fault every CUDA call fails until the process ends. This is no std::runtime_error, so it passes the
// handlers that record one launch's failure and go on to the next.
struct GpuLost : std::exception {
  GpuLost(std::optional<std::size_t> at, std::string why) : number(at), cause(std::move(why)) {}
  [[nodiscard]] const char* what() const noexcept override { return cause.c_str(); }

  std::optional<std::size_t> number;  // From the facts of the last launch.
  std::string cause;
};

// Tells a listener, such as a watchdog, which launch the host is waiting for. With no listener it does nothing.
class LaunchWatch {
 public:
  // It is called with the launch that begins, and with null when that has ended.
  using Listener = std::function<void(const Launchable*)>;

  void report_to(Listener listener) { listener_ = std::move(listener); }
  void note_launch(const Launchable& work) { last_ = work.facts().number; }

  // Makes a call that waits for `work`, or with null one that has no time limit. Throws GpuLost after a fault.
  template <class Call>
  auto during(const Launchable* work, const Call& call) {
    if (!listener_) return call();
    if (work != nullptr) note_launch(*work);
    listener_(work);
    try {
      auto result = call();
      listener_(nullptr);
      return result;
    } catch (const std::runtime_error& error) {
      listener_(nullptr);
      if (cuda::driver().cuCtxSynchronize() != CUDA_SUCCESS) throw GpuLost(last_, error.what());
      throw;
    }
  }

 private:
  Listener listener_;
  std::optional<std::size_t> last_;
};

}  // namespace cacheprobe::measuring
