// One launch of a program, as a folder holds it. The library in the program writes it, and a replay reads it.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/capture/digest.h"

namespace cacheprobe::inline core {

constexpr int capture_schema = 1;
constexpr const char* capture_file = "launch.json";

struct CapturedRange {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

// An allocation that the launch can reach, a piece of one, or a __device__ or __constant__ variable of its module.
struct CapturedMemory {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string file = {};      // In the capture's folder, with all that it held before the launch. It may have holes.
  std::string variable = {};  // Its name in the module; empty for an allocation.
  bool is_pinned = false;     // It is the host's memory.
  std::uint64_t digest_before = 0;
  std::uint64_t digest_after = 0;  // When the program's own launch had ended.

  [[nodiscard]] bool holds(std::uint64_t place) const { return place >= address && place - address < bytes; }
};

// The access policy window of the launch or its stream. The properties are values of CUaccessProperty.
struct CapturedWindow {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  // 0 if there is none.
  double hit_ratio = 0;
  unsigned hit_property = 0;
  unsigned miss_property = 0;
};

// What a program gave the driver to load: a fatbin, a cubin, or PTX without its final NUL.
struct ImageIdentity {
  std::uint64_t bytes = 0;
  std::uint64_t digest = 0;  // By memory_digest().

  auto operator<=>(const ImageIdentity&) const = default;
};

struct Capture {
  std::string kernel;        // Mangled.
  std::uint64_t launch = 0;  // Among that kernel's launches in its process, from 1.
  int arch = 0;
  ImageIdentity image = {};
  std::array<std::uint64_t, 3> blocks = {};
  std::array<std::uint64_t, 3> threads = {};
  std::array<std::uint64_t, 3> cluster = {};  // Zeros unless the launch gives one.
  std::uint64_t shared_bytes = 0;
  bool is_cooperative = false;
  std::optional<std::uint64_t> carveout = {};  // In percent; none if it is left to the driver.
  CapturedWindow window = {};
  std::uint64_t persisting_bytes = 0;        // The context's CU_LIMIT_PERSISTING_L2_CACHE_SIZE.
  std::vector<std::string> parameters = {};  // The bytes of each.
  std::vector<CapturedMemory> memory = {};   // No two overlap.
  std::vector<CapturedRange> trimmed = {};   // The allocations of which `memory` has only pieces.
};

// Every aligned 8 bytes of its parameters, any of which may be a pointer.
[[nodiscard]] std::vector<std::uint64_t> parameter_words(const Capture& capture);

[[nodiscard]] std::string capture_text(const Capture& capture);

// Also holds the memory's files to their sizes. Throws InputError.
[[nodiscard]] Capture load_capture(const std::filesystem::path& file);

}  // namespace cacheprobe::inline core
