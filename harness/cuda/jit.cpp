#include "cuda/jit.h"

#include <array>
#include <cstdint>

#include "core/support/text.h"
#include "cuda/nvrtc.h"

namespace cacheprobe::cuda {

std::string jit_compile(const std::string& ptx, bool cache_in_l1) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers in the place of pointers.
  const auto option_value = [](std::uintptr_t number) { return reinterpret_cast<void*>(number); };
  std::array<char, 2048> log{};
  std::array names{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_CACHE_MODE};
  std::array<void*, 3> values{log.data(), option_value(log.size() - 1), option_value(CU_JIT_CACHE_OPTION_CA)};
  CUlinkState state = nullptr;
  CACHEPROBE_CUDA(cuLinkCreate, cache_in_l1 ? 3 : 2, names.data(), values.data(), &state);
  const Owned<CUlinkState_st> owner(state, driver().cuLinkDestroy);
  std::string text = ptx;
  void* cubin = nullptr;
  std::size_t size = 0;
  try {
    CACHEPROBE_CUDA(cuLinkAddData, state, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "probe.ptx", 0, nullptr,
                    nullptr);
    CACHEPROBE_CUDA(cuLinkComplete, state, &cubin, &size);
  } catch (const CudaError& error) {
    throw CompileError(formatted("{}: {}", error.what(), trimmed(log.data())));
  }
  return {static_cast<const char*>(cubin), size};
}

}  // namespace cacheprobe::cuda
