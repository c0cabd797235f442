#pragma once

#include <future>

#include "inject/gate.h"
#include "inject/loads.h"
#include "inject/parent.h"

namespace cacheprobe::inject {

// One launch on its way into a folder, from before the driver takes it until it has ended. The calling thread has
// closed the gate. Whatever stands in the way becomes the reason in `captured`, so these throw only if the parent
// cannot be asked.
class LaunchCapture {
 public:
  // `offer` is the request that the parent has answered with this folder.
  LaunchCapture(const Request& offer, std::filesystem::path folder, TimeLimit limit, Parent& parent, LaunchGate& gate);

  // Returns whether finish() is to follow.
  [[nodiscard]] bool start(const cuda::HookedLaunch& launch, CUcontext context, LoadedImages& images);
  void finish(CUresult launched);

 private:
  void save_start(const cuda::HookedLaunch& launch, LoadedImages& images);
  void save_idle_state(const cuda::HookedLaunch& launch, CUfunc_cache cache_config,
                       const std::shared_future<Reply>& code);
  [[nodiscard]] TrialOutcome trial();
  void save_end(CUresult launched);
  [[nodiscard]] bool becomes_idle() const;
  Reply tell(Topic topic, const std::string& reason = "");

  Capture capture_;
  std::filesystem::path folder_;
  TimeLimit limit_;
  Parent& parent_;
  LaunchGate& gate_;
  CUcontext context_ = nullptr;
};

}  // namespace cacheprobe::inject
