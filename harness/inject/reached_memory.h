#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "core/capture/capture.h"
#include "inject/pointer_scan.h"

namespace cacheprobe::inject {

// The memory that a launch's pointers lead to, which becomes the capture's `memory` and `trimmed`. Every call throws
// std::runtime_error for memory that cannot be captured, or that the disk of `folder` has no room for.
class ReachedMemory {
 public:
  // Starts from the parameters. Of an allocation that is much larger than `reach`, it takes only that many bytes from
  // each pointer on, and a few before. `own` is the library's memory.
  ReachedMemory(Capture& capture, std::uint64_t reach, CapturedRange own, std::filesystem::path folder);

  void add_variables(const std::vector<CapturedMemory>& variables);
  void follow_stored(const PossiblePointers& words);

  [[nodiscard]] const AddressRanges& known() const { return known_; }

 private:
  // Returns whether the word is a pointer. One past the end of an allocation counts, unless another starts there.
  bool follow(std::uint64_t word);
  // What to keep for that address; none if it is not the program's memory.
  [[nodiscard]] std::optional<CapturedMemory> around(std::uint64_t address);
  // Those stretches of it that are not known yet.
  void add(const CapturedMemory& memory);
  void check_is_no_variable(const CapturedMemory& memory) const;
  void count(const CapturedMemory& more);

  Capture& capture_;
  std::uint64_t reach_;
  CapturedRange own_;
  std::filesystem::path folder_;
  std::uint64_t free_bytes_;
  std::uint64_t needed_bytes_ = 0;
  AddressRanges known_;
  std::vector<CapturedMemory> variables_;
};

}  // namespace cacheprobe::inject
