#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cuda/handles.h"
#include "cuda/instruction_counts.h"

namespace cacheprobe::cuda {

// CUPTI's range profiler, with the caller's own ranges and replay. Every call throws Unavailable where counters are
// refused, which some machines do only in collect().
class Profiler {
 public:
  using Step = std::function<void(std::size_t range)>;
  using Rows = std::vector<std::vector<double>>;  // One for each range, with a column for each counter.

  // In every replay pass, each range has `prepare` called outside it and `launch` inside it.
  struct Request {
    std::vector<std::string> counters;
    std::size_t ranges = 0;
    Step prepare;
    Step launch;
  };

  // Loads what needs no GPU, which takes as long as making a context.
  static void load();

  Profiler(CUcontext context, int device_index);
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // Why this chip cannot read a counter such as "lts__t_sectors.sum"; empty if it can.
  [[nodiscard]] std::string missing(const std::string& counter);

  // Switching from one set of counters to another restarts the profiler, which takes a third of a second. These groups
  // become the passes of one set, if each fits a pass, so that collect() can switch among them for a tenth of that.
  void expect_groups(const std::vector<std::vector<std::string>>& groups);

  // The rows of each request. Requests for expected groups take turns, so they cost less together than one by one.
  [[nodiscard]] std::vector<Rows> collect(const std::vector<Request>& requests);

  // See sectors_by_instruction(). This switches the profiler off.
  [[nodiscard]] InstructionCounts count_sectors(const std::string& kernel, const std::function<void()>& launch);

  // For a caller that has time to spare now, and will want the expected groups soon. It makes room for as many ranges
  // at once as the requests since the last call had, and starts the first pass.
  void get_ready();

 private:
  class CounterSet;
  class Session;

  void switch_off();  // Until the next collect().
  [[nodiscard]] std::unique_ptr<Session> take_session(CounterSet& set);
  void collect_in_turns(const std::vector<Request>& requests, std::vector<Rows>& rows);
  [[nodiscard]] Rows collect_alone(const Request& request);

  // Each range of a batch takes 1.4 MB on Hopper, and 1 ms when the profiler is switched on. Smaller batches would
  // save little, and each costs a round of the passes.
  static constexpr std::size_t least_batch_ranges = 128;
  static constexpr std::size_t most_batch_ranges = 640;

  CUcontext context_;
  int device_index_;
  std::string chip_;
  std::vector<std::uint8_t> availability_;
  std::map<std::string, std::string> missing_;
  std::map<std::vector<std::string>, std::unique_ptr<CounterSet>> sets_;
  std::unique_ptr<CounterSet> expected_;
  std::vector<std::vector<std::string>> groups_;
  std::size_t batch_ranges_ = least_batch_ranges;  // For the expected groups.
  std::size_t longest_request_ = 0;
  std::unique_ptr<Session> session_;
};

}  // namespace cacheprobe::cuda
