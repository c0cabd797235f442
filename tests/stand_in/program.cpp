// A user's program on the driver API, which runs on the stand-in of gpu.cpp or on a real GPU.
//   stand_in_program SCENARIO [IMAGE [LOADER]]
// IMAGE is a file made from kernels.cu; the stand-in needs none. main() lists the scenarios, and load() the loaders.
// It prints sums of its results, and exits with 1 if a call fails.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

extern "C" decltype(cuLaunchKernel) cuLaunchKernel_ptsz;  // NOLINT(readability-identifier-naming)

namespace {

void check(bool is_done, const char* what) {
  if (is_done) return;
  static_cast<void>(std::fprintf(stderr, "%s failed\n", what));
  std::exit(1);
}
#define CHECK(call) check((call) == CUDA_SUCCESS, #call)

constexpr unsigned small = 1024;
constexpr unsigned large = 65536;
constexpr std::size_t gib = std::size_t{1} << 30U;

const char* image_file = nullptr;
std::string_view loader = "data";
CUcontext context = nullptr;
CUmodule module = nullptr;
CUlibrary library = nullptr;

void load() {
  static std::string held;
  if (image_file != nullptr) {
    std::FILE* file = std::fopen(image_file, "rb");
    check(file != nullptr, image_file);
    held.clear();
    for (int c = 0; (c = std::fgetc(file)) != EOF;) held += static_cast<char>(c);
    static_cast<void>(std::fclose(file));
  }
  const void* image = image_file != nullptr ? held.c_str() : "// The stand-in's own kernels.\n";
  // The runtime gives a fatbin in such a wrapper.
  const std::array<std::uint64_t, 3> wrapper{0x1466243b1, reinterpret_cast<std::uintptr_t>(image), 0};
  if (loader == "data") {
    CHECK(cuModuleLoadData(&module, image));
  } else if (loader == "data-ex") {
    CHECK(cuModuleLoadDataEx(&module, image, 0, nullptr, nullptr));
  } else if (loader == "fatbinary") {
    CHECK(cuModuleLoadFatBinary(&module, image));
  } else if (loader == "file") {
    CHECK(cuModuleLoad(&module, image_file));
  } else if (loader == "library-file") {
    CHECK(cuLibraryLoadFromFile(&library, image_file, nullptr, nullptr, 0, nullptr, nullptr, 0));
  } else {
    check(loader == "wrapper" || loader == "library" || loader == "library-module" || loader == "library-function",
          "LOADER");
    CHECK(cuLibraryLoadData(&library, loader == "wrapper" ? wrapper.data() : image, nullptr, nullptr, 0, nullptr,
                            nullptr, 0));
    if (loader == "library-module") CHECK(cuLibraryGetModule(&module, library));
  }
  // The driver has its own copy by now.
  held.assign(held.size(), '?');
}

void start() {
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  load();
}

// As the runtime does, it launches a library's kernel by its CUkernel.
CUfunction function(const char* name) {
  CUfunction found = nullptr;
  CUkernel kernel = nullptr;
  CHECK(module != nullptr ? cuModuleGetFunction(&found, module, name) : cuLibraryGetKernel(&kernel, library, name));
  if (loader == "library-function") CHECK(cuKernelGetFunction(&found, kernel));
  return found != nullptr ? found : reinterpret_cast<CUfunction>(kernel);
}

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, bytes));
  return address;
}

template <class Item>
CUdeviceptr uploaded(const std::vector<Item>& items) {
  const CUdeviceptr address = allocate(items.size() * sizeof(Item));
  CHECK(cuMemcpyHtoD(address, items.data(), items.size() * sizeof(Item)));
  return address;
}

CUdeviceptr zeros(unsigned n) { return uploaded(std::vector<unsigned>(n)); }

CUdeviceptr counting(unsigned n) {
  std::vector<unsigned> items(n);
  std::iota(items.begin(), items.end(), 0);
  return uploaded(items);
}

void print_sum(CUdeviceptr address, unsigned n) {
  std::vector<unsigned> items(n);
  CHECK(cuCtxSynchronize());
  CHECK(cuMemcpyDtoH(items.data(), address, n * sizeof(unsigned)));
  std::printf("%llu\n", std::accumulate(items.begin(), items.end(), 0ULL));
  static_cast<void>(std::fflush(stdout));
}

template <class... Arguments>
void launch(const char* name, unsigned n, CUstream stream, Arguments... arguments) {
  std::array<void*, sizeof...(Arguments)> pointers{static_cast<void*>(&arguments)...};
  CHECK(cuLaunchKernel(function(name), (n + 255) / 256, 1, 1, 256, 1, 1, 0, stream, pointers.data(), nullptr));
}

void scale(CUdeviceptr in, CUdeviceptr out, unsigned n = small, CUstream stream = nullptr) {
  launch("scale", n, stream, in, out, n);
}

CUdeviceptr bias_variable() {
  CUdeviceptr variable = 0;
  std::size_t bytes = 0;
  CUmodule own = module;
  if (own == nullptr) CHECK(cuLibraryGetModule(&own, library));
  CHECK(cuModuleGetGlobal(&variable, &bytes, own, "bias"));
  return variable;
}

// Three launches of a short kernel, and between them two of a long one.
void two() {
  const CUdeviceptr few = counting(small);
  const CUdeviceptr ids = counting(large);
  const CUdeviceptr table = counting(large);
  const CUdeviceptr out = zeros(large);
  for (int i = 0; i < 3; ++i) {
    if (i > 0) launch("gather", large, nullptr, ids, table, out, large);
    scale(few, few);
  }
  print_sum(few, small);
  print_sum(out, large);
}

// The kernel finds its memory through a struct, a table and a variable, and has no way to the largest allocation.
void pointers() {
  static_cast<void>(allocate(gib));
  const CUdeviceptr rows = uploaded<CUdeviceptr>({counting(small + 1), counting(small + 2) + 8});
  const CUdeviceptr bias = uploaded<unsigned>({7});
  const CUdeviceptr out = zeros(small);
  CHECK(cuMemcpyHtoD(bias_variable(), &bias, sizeof bias));
  launch("follow", small, nullptr, std::array<CUdeviceptr, 3>{small, rows, out + small * sizeof(unsigned)});
  print_sum(out, small);
}

// Two neighbours among the indices read as an address in an allocation that has nothing to do with them.
void indices() {
  const CUdeviceptr unrelated = allocate(5 * gib);
  std::vector<unsigned> ids(small);
  for (unsigned i = 0; i < small; ++i) ids[i] = i * 7919 % 1000003;
  ids[501] = static_cast<unsigned>(unrelated >> 32U) + 1;
  scale(uploaded(ids), zeros(small));
}

// Pointers among large integers, which look much like indices: one to an allocation's start, and four into another.
void records() {
  constexpr std::size_t mib = 1 << 20U;
  std::vector<CUdeviceptr> words(small / 2, 0x0fffffff00000001);
  words[3] = allocate(300);
  CUdeviceptr inside = allocate(4 * mib) + 8;
  if (static_cast<unsigned>(inside + mib) < 2 * mib) inside += 2 * mib;
  for (const std::size_t i : {200U, 204U, 208U, 212U}) words[i] = inside + i;
  scale(uploaded(words), zeros(small));
}

// Three pieces in a row and one apart, as PyTorch maps an expandable segment. The kernel is given the second.
void segments() {
  constexpr std::size_t piece = 2 << 20U;
  CUmemAllocationProp where{};
  where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr base = 0;
  CHECK(cuMemAddressReserve(&base, 8 * piece, 0, 0, 0));
  for (const std::size_t i : {1U, 2U, 3U, 5U}) {
    CUmemGenericAllocationHandle handle = 0;
    CHECK(cuMemCreate(&handle, piece, &where, 0));
    CHECK(cuMemMap(base + i * piece, piece, 0, handle, 0));
    CHECK(cuMemSetAccess(base + i * piece, piece, &access, 1));
  }
  scale(counting(small), base + 2 * piece);
  print_sum(base + 2 * piece, small);
}

void managed() {
  CUdeviceptr out = 0;
  CHECK(cuMemAllocManaged(&out, small * sizeof(unsigned), CU_MEM_ATTACH_GLOBAL));
  scale(counting(small), out);
  print_sum(out, small);
}

void pinned() {
  void* out = nullptr;
  CHECK(cuMemHostAlloc(&out, small * sizeof(unsigned), CU_MEMHOSTALLOC_DEVICEMAP));
  scale(counting(small), reinterpret_cast<CUdeviceptr>(out));
  CHECK(cuCtxSynchronize());
}

void symbol() { scale(bias_variable(), zeros(small), 1); }

// The stand-in's own image takes the place of the first, and its handle.
void reload() {
  scale(counting(small), zeros(small));
  CHECK(cuModuleUnload(module));
  image_file = nullptr;
  load();
  scale(counting(small), zeros(small));
}

// Three versions of one kernel are tried, and the second is kept.
void autotuned() {
  const CUdeviceptr in = counting(small);
  std::array<CUmodule, 3> versions{};
  for (CUmodule& version : versions) version = (load(), module);
  for (const std::size_t i : {0U, 0U, 1U, 1U, 2U, 2U, 1U, 1U, 1U}) {
    module = versions.at(i);
    scale(in, in);
  }
}

// No disk holds this, and no real GPU either.
void huge() { scale(counting(small), allocate(32768 * gib)); }

void gigabyte() {
  constexpr unsigned n = gib / 2 / sizeof(unsigned);
  const CUdeviceptr out = counting(n);
  scale(counting(n), out);
  print_sum(out, small);
}

void many() {
  const CUdeviceptr in = counting(small);
  for (int i = 0; i < 200000; ++i) scale(in, in, 1);
  print_sum(in, small);
}

// The first kernel ends only when the host says so, which it does after it has launched the second.
void waits() {
  const CUdeviceptr in = counting(small);
  void* flag = nullptr;
  CHECK(cuMemHostAlloc(&flag, 2 * sizeof(unsigned), CU_MEMHOSTALLOC_DEVICEMAP));
  __atomic_store_n(static_cast<unsigned*>(flag), 0, __ATOMIC_RELAXED);
  static_cast<void>(function("scale"));  // Loading it later could wait for the first.
  launch("wait_for_host", 1, nullptr, flag);
  scale(in, in);
  __atomic_store_n(static_cast<unsigned*>(flag), 1, __ATOMIC_RELAXED);
  scale(in, in);
  print_sum(in, small);
}

// With CUDA_LAUNCH_BLOCKING, the launch returns only after another thread has got a call of its own through.
void partner() {
  void* memory = nullptr;
  CHECK(cuMemHostAlloc(&memory, 2 * sizeof(unsigned), CU_MEMHOSTALLOC_DEVICEMAP));
  auto* flags = static_cast<unsigned*>(std::memset(memory, 0, 2 * sizeof(unsigned)));
  std::thread other([&] {
    while (__atomic_load_n(&flags[1], __ATOMIC_RELAXED) == 0) usleep(100);
    check(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) != CUDA_SUCCESS, "a refusal");
    __atomic_store_n(&flags[0], 1, __ATOMIC_RELAXED);
  });
  launch("wait_for_host", 1, nullptr, flags);
  other.join();
}

// It exits from the handler of SIGUSR1, as many programs do at Ctrl-C.
void interrupted() {
  static_cast<void>(std::signal(SIGUSR1, [](int) { std::exit(0); }));  // NOLINT(bugprone-signal-handler)
  two();
}

// `gather` runs only in a graph, three times. `scale` runs once while that is being captured, and once after.
void graph() {
  const CUdeviceptr in = counting(small);
  const CUdeviceptr out = zeros(small);
  const CUdeviceptr other = counting(small);
  std::array<CUstream, 2> streams{};
  for (CUstream& stream : streams) CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CUgraph recorded = nullptr;
  CUgraphExec executable = nullptr;
  CHECK(cuCtxSynchronize());
  CHECK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch("gather", small, streams[0], in, in, out, small);
  scale(other, other, small, streams[1]);
  usleep(250000);  // Long enough for the totals to be fetched meanwhile.
  CHECK(cuStreamEndCapture(streams[0], &recorded));
  CHECK(cuGraphInstantiate(&executable, recorded, 0));
  for (int i = 0; i < 3; ++i) CHECK(cuGraphLaunch(executable, streams[0]));
  scale(other, other, small, streams[1]);
  print_sum(out, small);
  CHECK(cuGraphExecDestroy(executable));
  CHECK(cuGraphDestroy(recorded));
  for (CUstream stream : streams) CHECK(cuStreamDestroy(stream));
}

// A graph triples a table, gathers from it and triples it again. It is launched three times, each with another output,
// and the last time without its first node and after the end of what it was made from.
void changing_graph() {
  CUdeviceptr ids = counting(small);
  CUdeviceptr table = counting(small);
  std::array outs{zeros(small), zeros(small), zeros(small)};
  CUstream stream = nullptr;
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(cuCtxSynchronize());
  const auto recorded_for = [&](CUdeviceptr out) {
    CUgraph recorded = nullptr;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    scale(table, table, small, stream);
    launch("gather", small, stream, ids, table, out, small);
    scale(table, table, small, stream);
    CHECK(cuStreamEndCapture(stream, &recorded));
    return recorded;
  };
  CUgraph first = recorded_for(outs[0]);
  CUgraphExec executable = nullptr;
  CHECK(cuGraphInstantiate(&executable, first, 0));
  CHECK(cuGraphLaunch(executable, stream));

  CUgraph second = recorded_for(outs[1]);
  CUgraphExecUpdateResultInfo outcome{};
  CHECK(cuGraphExecUpdate(executable, second, &outcome));
  CHECK(cuGraphDestroy(second));
  CHECK(cuGraphLaunch(executable, stream));

  std::array<CUgraphNode, 3> nodes{};
  std::size_t count = nodes.size();
  CHECK(cuGraphGetNodes(first, nodes.data(), &count));
  CUDA_KERNEL_NODE_PARAMS parameters{};
  CHECK(cuGraphKernelNodeGetParams(nodes[1], &parameters));
  unsigned n = small;
  std::array<void*, 4> arguments{&ids, &table, &outs[2], &n};
  parameters.kernelParams = arguments.data();
  CHECK(cuGraphExecKernelNodeSetParams(executable, nodes[1], &parameters));
  CHECK(cuGraphNodeGetDependencies_v2(nodes[0], nullptr, nullptr, &count));
  CHECK(cuGraphNodeSetEnabled(executable, nodes.at(count == 0 ? 0 : 2), 0));
  CHECK(cuGraphDestroy(first));
  CHECK(cuGraphLaunch(executable, stream));
  for (const CUdeviceptr out : {outs[0], outs[1], outs[2], table}) print_sum(out, small);
  CHECK(cuGraphExecDestroy(executable));
  CHECK(cuStreamDestroy(stream));
}

// The kernel's three buffers are in one allocation of 8 GiB, two of them close together.
void arena() {
  const CUdeviceptr start = allocate(8 * gib);
  const std::array<CUdeviceptr, 3> buffers{start + gib, start + gib + 4096, start + 6 * gib};
  for (const CUdeviceptr buffer : buffers) CHECK(cuMemcpyDtoD(buffer, counting(small), small * sizeof(unsigned)));
  launch("gather", small, nullptr, buffers[0], buffers[1], buffers[2], small);
  print_sum(buffers[2], small);
}

// Six launches of `scale`, each made in another way. The fifth has an attribute from the future, and the sixth fails.
void launches() {
  CUdeviceptr in = counting(small);
  unsigned n = small;
  std::array<void*, 3> arguments{&in, &in, &n};
  CUfunction kernel = function("scale");
  CHECK(cuFuncSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_SHARED));
  CHECK(cuLaunchCooperativeKernel(kernel, 4, 1, 1, 256, 1, 1, 128, nullptr, arguments.data()));

  CHECK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 25));
  std::array<CUdeviceptr, 3> block{in, in, n};
  std::size_t bytes = 20;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, block.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                             CU_LAUNCH_PARAM_END};
  CHECK(cuLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, nullptr, nullptr, extra.data()));

  std::array<CUlaunchAttribute, 4> attributes{};
  attributes[0].id = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  attributes[0].value.accessPolicyWindow = {reinterpret_cast<void*>(in), 2048, 0.5F, CU_ACCESS_PROPERTY_PERSISTING,
                                            CU_ACCESS_PROPERTY_STREAMING};
  CHECK(cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 4 << 20U));
  CHECK(cuStreamSetAttribute(CU_STREAM_PER_THREAD, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &attributes[0].value));
  CHECK(cuLaunchKernel_ptsz(kernel, 4, 1, 1, 256, 1, 1, 0, nullptr, arguments.data(), nullptr));

  attributes[0].value.accessPolicyWindow.num_bytes = 4096;
  attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  attributes[1].value.clusterDim = {2, 1, 1};
  attributes[2].id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
  attributes[2].value.sharedMemCarveout = 75;
  CUlaunchConfig config{4, 1, 1, 256, 1, 1, 0, nullptr, attributes.data(), 3};
  CHECK(cuLaunchKernelEx(&config, kernel, arguments.data(), nullptr));
  print_sum(in, small);

  attributes[config.numAttrs++].id = static_cast<CUlaunchAttributeID>(15);
  static_cast<void>(cuLaunchKernelEx(&config, kernel, arguments.data(), nullptr));
  check(cuLaunchKernel(kernel, 1, 1, 1, 4096, 1, 1, 0, nullptr, arguments.data(), nullptr) != CUDA_SUCCESS,
        "a refusal");
}

// Another thread keeps changing the memory that `gather` reads.
void threads() {
  const CUdeviceptr ids = counting(small);
  const CUdeviceptr table = counting(small);
  std::atomic<int> launched = 0;
  std::atomic<bool> is_over = false;
  std::thread other([&] {
    CHECK(cuCtxSetCurrent(context));
    for (; !is_over; ++launched) scale(table, table);
  });
  while (launched < 2) usleep(100);
  launch("gather", small, nullptr, ids, table, zeros(small), small);
  is_over = true;
  other.join();
}

// It takes CUPTI's activities over, as torch.profiler does.
void profiler() {
  static std::array<std::uint64_t, 4096> buffer;
  void (*request)(void**, std::size_t*, std::size_t*) = [](void** start, std::size_t* bytes, std::size_t* most) {
    *start = buffer.data(), *bytes = sizeof buffer, *most = 0;
  };
  void (*give_back)(CUcontext, unsigned, void*, std::size_t, std::size_t) = [](auto...) {};
  void* symbol = dlsym(dlopen(std::getenv("CACHEPROBE_CUPTI"), RTLD_LAZY), "cuptiActivityRegisterCallbacks");
  check(symbol != nullptr, "finding CUPTI");
  reinterpret_cast<int (*)(decltype(request), decltype(give_back))>(symbol)(request, give_back);
  two();
}

void reset() {
  two();
  CHECK(cuDevicePrimaryCtxReset(0));
}

void in_child(void (*work)()) {
  const pid_t child = fork();
  if (child == 0) work();
  int status = -1;
  check(waitpid(child, &status, 0) == child && status == 0, "the child");
}

// The first child starts CUDA for itself, and leaves as Python's multiprocessing does. The second only exits.
void children() {
  in_child([] {
    start();
    two();
    usleep(600000);
    _exit(0);
  });
  start();
  const CUdeviceptr in = counting(small);
  scale(in, in);
  in_child([] { std::exit(0); });
  print_sum(in, small);
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)()> scenarios{
      {"two", two},           {"records", records},     {"partner", partner},   {"interrupted", interrupted},
      {"pinned", pinned},     {"symbol", symbol},       {"reload", reload},     {"pointers", pointers},
      {"indices", indices},   {"segments", segments},   {"managed", managed},   {"huge", huge},
      {"gigabyte", gigabyte}, {"many", many},           {"waits", waits},       {"graph", graph},
      {"launches", launches}, {"threads", threads},     {"profiler", profiler}, {"reset", reset},
      {"children", children}, {"autotuned", autotuned}, {"arena", arena},       {"changing-graph", changing_graph}};
  check(count > 1 && scenarios.contains(words[1]), "SCENARIO");
  if (count > 2) image_file = words[2];
  if (count > 3) loader = words[3];
  if (scenarios.at(words[1]) != children) start();
  scenarios.at(words[1])();
}
