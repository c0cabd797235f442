// Owners of the driver's handles. All work goes to the default stream. Every call throws CudaError, except that a
// destructor cannot report: a release fails only after a fault, which the call that met it has reported.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cuda/driver.h"

namespace cacheprobe::cuda {

// A handle with the call that releases it.
template <class Object>
using Owned = std::unique_ptr<Object, std::function<void(Object*)>>;

// The device's one context, made current on the calling thread: its primary one, if the driver has such a thing.
class Context {
 public:
  explicit Context(int device_index);

  [[nodiscard]] CUcontext get() const { return context_.get(); }
  void make_current() const;

 private:
  std::shared_ptr<CUctx_st> context_;
};

[[nodiscard]] unsigned device_attribute(int device_index, CUdevice_attribute which);

// Sets a limit of the current context, and puts the old one back at its end.
class ContextLimit {
 public:
  ContextLimit(CUlimit limit, std::uint64_t value);
  ~ContextLimit();
  ContextLimit(const ContextLimit&) = delete;
  ContextLimit& operator=(const ContextLimit&) = delete;

  // The driver may round a limit, clamp it or ignore it, and still report success.
  [[nodiscard]] std::uint64_t granted() const;

 private:
  CUlimit limit_;
  std::size_t before_ = 0;
};

struct DeviceRange {
  std::uint64_t address = 0;
  std::size_t bytes = 0;
};

// Memory that kernels can address: the device's own, or with `pinned` the host's.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  explicit DeviceMemory(std::uint64_t bytes, bool pinned = false);

  [[nodiscard]] std::uint64_t address() const { return address_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] DeviceRange range() const { return {address_, static_cast<std::size_t>(bytes_)}; }
  [[nodiscard]] bool pinned() const { return pinned_; }

 private:
  CUdeviceptr address_ = 0;
  std::uint64_t bytes_ = 0;
  bool pinned_ = false;
  std::shared_ptr<void> allocation_;  // It frees the memory.
};

// These wait for earlier work.
void upload(std::uint64_t address, std::string_view bytes);
[[nodiscard]] std::string download(const DeviceRange& range);

// A texture over linear memory, whose texels are 1, 2 or 4 words of 32 bits.
class Texture {
 public:
  Texture() = default;
  Texture(const DeviceRange& range, unsigned texel_words);

  [[nodiscard]] std::uint64_t handle() const { return object_ ? *object_ : 0; }

 private:
  Owned<CUtexObject> object_;
};

// A tensor of rows of 32-bit words, and the box of it that one copy moves.
struct TensorShape {
  std::uint64_t pitch_bytes = 0;
  std::uint64_t rows = 0;
  std::uint32_t box_bytes = 0;
  std::uint32_t box_rows = 0;
  std::uint32_t promotion_bytes = 0;  // 0, 64, 128 or 256.

  [[nodiscard]] CUtensorMapL2promotion promotion() const;
  bool operator==(const TensorShape&) const = default;
};

// Device memory that holds the tensor map of the tensor at `address`.
[[nodiscard]] DeviceMemory make_tensor_map(std::uint64_t address, const TensorShape& shape);

class Module {
 public:
  explicit Module(const std::string& cubin);

  // `carveout` is the percentage of the SM's memory that it asks to have as shared memory and not as L1. With none the
  // driver chooses.
  [[nodiscard]] CUfunction function(const std::string& name, std::optional<std::uint64_t> carveout = 0) const;
  // A __device__ variable; none if the assembler has left it out.
  [[nodiscard]] std::optional<DeviceRange> variable(const std::string& name) const;

 private:
  Owned<CUmod_st> module_;
};

class Event {
 public:
  Event();

  void record() const;
  [[nodiscard]] double microseconds_since(const Event& start) const;

 private:
  Owned<CUevent_st> event_;
};

// Like CUDA's dim3, it converts from one number. As an aggregate it would also take the threads of Grid{512, 256}.
struct Dim3 {
  Dim3(std::uint64_t width = 1, std::uint64_t height = 1, std::uint64_t depth = 1)
      : x(static_cast<unsigned>(width)), y(static_cast<unsigned>(height)), z(static_cast<unsigned>(depth)) {}

  unsigned x;
  unsigned y;
  unsigned z;
};

struct Grid {
  Dim3 blocks = {};
  Dim3 threads = {};
  std::uint64_t shared_bytes = 0;
  bool cooperative = false;  // The driver sees to it that all the blocks are resident together.
  std::optional<CUaccessPolicyWindow> window = {};
  std::optional<Dim3> cluster = {};  // In blocks.
};

// A window whose accesses cache as usual, and are counted in a class of their own.
[[nodiscard]] CUaccessPolicyWindow normal_window(std::uint64_t address, std::uint64_t bytes);

void launch_kernel(CUfunction function, const Grid& grid, void** arguments);

// Each string has the bytes of one parameter.
void launch_kernel(CUfunction function, const Grid& grid, std::vector<std::string> parameters);

// The arguments must have exactly the types of the kernel's parameters.
template <class... Arguments>
void launch_with(CUfunction function, const Grid& grid, Arguments... arguments) {
  std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
  launch_kernel(function, grid, pointers.data());
}

// Waits for every stream of the context.
void synchronize();

}  // namespace cacheprobe::cuda
