#include "inject/snapshot.h"

#include "core/support/parallel.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "inject/api.h"
#include "inject/quiet.h"
#include "inject/reached_memory.h"

namespace cacheprobe::inject {
namespace {

// Pinned memory, through which the GPU's is read in batches. Only the calling thread uses the driver. Freeing it waits
// for the GPU, so none may live across the launch.
class Staging {
 public:
  static constexpr std::size_t piece_bytes = mib;
  static constexpr std::size_t most_pieces = 32;

  Staging() { CACHEPROBE_CALL_DRIVER(cuMemHostAlloc, &start_, batch_bytes, 0); }
  // NOLINTNEXTLINE(bugprone-exception-escape): only the driver's first use can throw, and the constructor has used it.
  ~Staging() { static_cast<void>(CACHEPROBE_TRY_DRIVER(cuMemFreeHost, start_)); }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  [[nodiscard]] CapturedRange range() const { return {reinterpret_cast<std::uintptr_t>(start_), batch_bytes}; }

  // Calls work(piece, offset) on all cores, and after each batch gives its results to `take`, one by one.
  void read(const CapturedMemory& memory, const auto& work, const auto& take) const {
    for (std::uint64_t offset = 0; offset < memory.bytes; offset += batch_bytes) {
      const std::string_view batch(static_cast<char*>(start_), std::min(batch_bytes, memory.bytes - offset));
      CACHEPROBE_CALL_DRIVER(cuMemcpyDtoH, start_, memory.address + offset, batch.size());
      std::vector<decltype(work(batch, offset))> results((batch.size() + piece_bytes - 1) / piece_bytes);
      const BlockedSignals for_the_workers;
      parallel_for(results.size(), [&](std::size_t i) {
        results[i] = work(batch.substr(i * piece_bytes, piece_bytes), offset + i * piece_bytes);
      });
      for (const auto& result : results) take(result);
    }
  }

 private:
  static constexpr std::uint64_t batch_bytes = most_pieces * piece_bytes;

  void* start_ = nullptr;
};

}  // namespace

void save_memory(Capture& capture, const std::filesystem::path& folder, std::uint64_t reach,
                 const std::function<std::vector<CapturedMemory>()>& variables) {
  for (const CapturedMemory& earlier : capture.memory) std::filesystem::remove(folder / earlier.file);
  const Staging staging;
  ReachedMemory reached(capture, reach, staging.range(), folder);
  const AddressRanges space = address_space();
  std::size_t saved = 0;
  const auto save_the_rest = [&] {
    // The list grows meanwhile.
    for (; saved < capture.memory.size(); ++saved) {
      CapturedMemory memory = capture.memory[saved];
      memory.file = formatted("memory-{}.bin", saved);
      const PrivateFile file(folder / memory.file, memory.bytes);
      const auto save_and_scan = [&](std::string_view piece, std::uint64_t offset) {
        file.write(piece, offset);
        const std::span words(reinterpret_cast<const std::uint64_t*>(piece.data()), piece.size() / 8);
        return std::pair(memory_digest(piece, offset), possible_pointers(words, space, reached.known()));
      };
      staging.read(memory, save_and_scan, [&](const auto& found) {
        memory.digest_before += found.first;
        reached.follow_stored(found.second);
      });
      capture.memory[saved] = memory;
    }
  };
  save_the_rest();
  reached.add_variables(variables());
  save_the_rest();
}

void digest_memory_after(Capture& capture) {
  const Staging staging;
  for (CapturedMemory& memory : capture.memory)
    staging.read(memory, memory_digest, [&](std::uint64_t digest) { memory.digest_after += digest; });
}

}  // namespace cacheprobe::inject
