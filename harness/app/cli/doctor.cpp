#include <functional>

#include "app/cli/commands.h"
#include "core/support/files.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "cuda/cupti.h"
#include "cuda/disassemble.h"
#include "experiment/streams/compile.h"
#include "results/report/table.h"
#include "run/pipeline/session.h"

namespace cacheprobe::app {

// Each part is tried for real, with nothing taken from the cache.
std::string doctor_text(int device, bool colour) {
  const cuda::DiskCache no_cache({});
  std::string text = formatted("cacheprobe {}\n\n", CACHEPROBE_VERSION);
  const auto examine = [&](const char* part, const std::function<std::string()>& check) {
    bool works = true;
    std::string detail;
    try {
      detail = check();
    } catch (const std::runtime_error& error) {
      works = false;
      detail = error.what();
    }
    constexpr std::size_t margin = 19;
    text += formatted("{:<10}{}", part,
                      results::coloured(works ? "ok       " : "missing  ",
                                        works ? results::Colour::green : results::Colour::red, colour));
    text += wrapped(std::string(margin, ' ') + detail, margin).substr(margin);
    return works;
  };

  cuda::Binary sample;
  const bool compiles = examine("NVRTC", [&] {
    const cuda::NvrtcInfo& nvrtc = cuda::nvrtc_info();
    sample = experiment::compile_source(experiment::support_source(), nvrtc.archs.back(), no_cache);
    return formatted("{}, for {} to {}: {}", nvrtc.version, arch_name(nvrtc.archs.front()),
                     arch_name(nvrtc.archs.back()), nvrtc.file.string());
  });
  const bool audits = examine("nvdisasm", [&] {
    if (compiles) static_cast<void>(cuda::disassemble(sample.cubin, cuda::nvrtc_info().archs.back(), no_cache));
    return cuda::find_nvdisasm().string();
  });
  const bool has_cupti = examine("CUPTI", [] { return cuda::cupti().file.string(); });

  const run::LocalToolchain toolchain(no_cache);
  std::optional<run::GpuSession> session;
  const bool runs = examine("GPU", [&] {
    const cuda::Gpu gpu = cuda::query_gpu(device);
    if (compiles) static_cast<void>(session.emplace(gpu, true, toolchain).streams());
    return formatted("{} ({}), {} SMs, {} of L2, a driver for CUDA {}", gpu.target.name, arch_name(gpu.target.arch),
                     gpu.target.sms, bytes_text(static_cast<double>(gpu.target.l2_bytes)), gpu.driver_version);
  });
  const bool counts = examine("counters", [&] {
    if (!runs || !compiles) throw Unavailable("trying them takes a GPU and NVRTC");
    if (!session->no_counters().empty()) throw Unavailable(session->no_counters());
    return "the range profiler works";
  });
  examine("cache", [] {
    const std::filesystem::path folder = cuda::DiskCache::standard().folder();
    if (folder.empty()) throw Unavailable("set CACHEPROBE_CACHE_DIR or HOME, or every run compiles afresh");
    std::filesystem::create_directories(folder);
    check_writable(folder / "entry");
    return folder.string();
  });

  std::vector<std::string> given{"planned counts", "predictions"};
  if (compiles && audits) given.emplace_back("the SASS audit");
  if (runs && !compiles) given.emplace_back("measurements of bundles");
  if (runs && compiles) given.emplace_back("checksums and times");
  if (runs && compiles && audits) given.emplace_back("hit rates by latency");
  if (has_cupti && counts) given.emplace_back("hit rates by counters");
  return text + "\n" + wrapped(formatted("On this machine `cacheprobe run` gives: {}.", joined(given, ", ")));
}

}  // namespace cacheprobe::app
