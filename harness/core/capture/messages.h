// What the library in a user's program asks of the cacheprobe that started it. Each process of the program asks for
// itself, and cacheprobe decides for them all.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/capture/capture.h"

namespace cacheprobe::inline core {

// Names the socket that ask() takes.
constexpr const char* socket_variable = "CACHEPROBE_SOCKET";

// Names the CUPTI to load, unless the program has one of its own.
constexpr const char* cupti_variable = "CACHEPROBE_CUPTI";

// The file in a capture's folder that takes the image which the kernel was loaded from.
constexpr const char* image_file = "image";

struct KernelTotal {
  std::uint64_t launches = 0;
  std::uint64_t from_graphs = 0;  // Those of the launches that were nodes of a CUDA graph.
  std::uint64_t nanoseconds = 0;

  KernelTotal& operator+=(const KernelTotal& more) {
    launches += more.launches;
    from_graphs += more.from_graphs;
    nanoseconds += more.nanoseconds;
    return *this;
  }
};

using KernelTotals = std::map<std::string, KernelTotal>;  // By mangled name.

enum class Topic {
  hello,     // The process has started CUDA.
  offer,     // `kernel` is about to have its launch number `launch`. The first is always offered.
  code,      // `folder` has the image of `kernel`, which runs on `arch`.
  trial,     // `folder` has all that comes before the launch, but only pieces of its large allocations.
  captured,  // `folder` is complete, or else `reason` says why `kernel` could not be captured.
  load,      // The file `image` has one of the images to replace, which is about to be loaded for `arch`.
  loaded,    // The driver has taken the replacement for `image`, or else `reason` says why not.
  totals,    // Nothing but what every request has.
  trouble,   // `reason` says what the library cannot do in this process.
};

constexpr auto spellings(Topic /*unused*/) {
  return std::array{"hello", "offer", "code", "trial", "captured", "load", "loaded", "totals", "trouble"};
}

// Whether those pieces are all that the launch touches.
enum class TrialOutcome { unknown, enough, too_little };

constexpr auto spellings(TrialOutcome /*unused*/) { return std::array{"unknown", "enough", "too_little"}; }

struct Request {
  Topic topic = Topic::totals;
  std::string kernel = {};
  std::uint64_t launch = 0;
  // Its last launch was of another image's kernel of that name, as under an autotuner. Such a launch is offered
  // whatever `next_offer` says, the first two times that the program turns to an image.
  bool has_other_code = false;
  int arch = 0;
  std::string folder = {};
  std::string image = {};
  std::string reason = {};
  KernelTotals totals = {};  // Of the launches that have ended since the process's last request.
  int process = 0;           // Its id.
  // It is exiting, and all its launches are in the totals. Without this, as after _exit(), the last few may be missing.
  bool is_last = false;
};

struct Reply {
  // To `hello`.
  bool wants_offers = false;
  std::vector<ImageIdentity> to_replace = {};
  double time_limit_s = 0;  // For each wait for the GPU.
  // To `hello`, a private folder for the images of `load`. To `offer`, an empty one to capture the launch in, if any.
  std::string folder = {};
  // To `offer`: the kernel's next launch to offer, or 0 for none.
  std::uint64_t next_offer = 0;
  // To `code`: the module's variables that the kernel may use, or else why it cannot be captured.
  std::vector<std::string> variables = {};
  std::string refusal = {};
  // To `trial`.
  TrialOutcome trial = TrialOutcome::unknown;
  // To `load`: the file of a cubin to load in its place, if any.
  std::string replacement = {};
};

// Long enough for the tools that a reply may need, also when other processes have asked first.
constexpr std::chrono::seconds reply_patience{300};

// Waits for the reply. Throws std::runtime_error, as when cacheprobe has ended or is silent for that long, and never
// raises SIGPIPE.
[[nodiscard]] Reply ask(const std::filesystem::path& socket, const Request& request,
                        std::chrono::milliseconds patience = reply_patience);

// Answers requests, one at a time and on a thread of its own, while it lives. If `answer` throws, so does ask().
class RequestServer {
 public:
  // Throws std::system_error.
  RequestServer(const std::filesystem::path& socket, std::function<Reply(const Request&)> answer);
  ~RequestServer();
  RequestServer(const RequestServer&) = delete;
  RequestServer& operator=(const RequestServer&) = delete;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace cacheprobe::inline core
