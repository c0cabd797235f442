// What a launch that was captured from a program means for its replay.
#pragma once

#include <filesystem>
#include <vector>

#include "core/capture/capture.h"
#include "cuda/handles.h"
#include "experiment/kernel/arguments.h"
#include "experiment/kernel/source.h"
#include "measuring/buffer_windows.h"

namespace cacheprobe::experiment {

struct CapturedLaunch : Capture {
  std::filesystem::path folder;

  // The memory that holds the address, or else that ends there. Null if there is none.
  [[nodiscard]] const CapturedMemory* memory_of(std::uint64_t address) const;
};

// Without its access policy window, whose addresses can move.
[[nodiscard]] cuda::Grid captured_grid(const Capture& capture);

// The parameters keep the program's addresses. Each of those is a buffer, which reaches to the next one or to the end
// of its allocation. Throws InputError, with no place, if the capture is of a kernel with other parameters.
[[nodiscard]] KernelArguments captured_arguments(const CapturedLaunch& capture,
                                                 const std::vector<code::KernelParameter>& parameters);

// Where the program had one of those buffers.
[[nodiscard]] measuring::AddressRange captured_range(const CapturedLaunch& capture, const BufferArgument& buffer);

// A stretch of an allocation, which is compared and put back by itself. It starts a multiple of 8 bytes into that.
struct CapturedPiece {
  const CapturedMemory* memory = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::vector<ArgumentRef> arguments = {};  // Those that point to its start.
};

// They cover every allocation, and are cut where a buffer starts.
[[nodiscard]] std::vector<CapturedPiece> captured_pieces(const CapturedLaunch& capture,
                                                         const std::vector<BufferArgument>& buffers);

// `starts` has where each of the capture's `memory` is in the replay. Any other value stays as it is.
[[nodiscard]] std::uint64_t moved_address(const CapturedLaunch& capture, const std::vector<std::uint64_t>& starts,
                                          std::uint64_t address);
[[nodiscard]] std::vector<std::string> moved_parameters(const CapturedLaunch& capture,
                                                        const std::vector<std::uint64_t>& starts);

// Whether the program's launch changed the allocation that the access goes to, or may write into it through another
// argument. A pointer says where a kernel starts in an allocation, and not how far it goes.
[[nodiscard]] bool shares_written_memory(const CapturedLaunch& capture, const KernelSource& source,
                                         const std::vector<BufferArgument>& buffers, const KernelAccess& access);

}  // namespace cacheprobe::experiment
