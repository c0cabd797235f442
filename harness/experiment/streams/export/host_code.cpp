// Writes the main() of an exported program.
#include <cstring>
#include <span>

#include "core/policy/snippet.h"
#include "core/support/text.h"
#include "experiment/streams/arguments.h"
#include "experiment/streams/bulk_copies.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/export/export.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

constexpr const char* host_helpers = R"(
using namespace cacheprobe::ptx;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(1);
}

u64 allocate(u64 bytes, bool pinned = false) {
  void* memory;
  check(pinned ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes));
  check(cudaMemset(memory, 0, bytes));
  return (u64)memory;
}

// Sets a struct of arguments.h from its 32-bit words. Those left out are 0.
template <class Fields>
void set(Fields& fields, const u32 (&words)[sizeof(Fields) / 4]) {
  std::memcpy(&fields, words, sizeof fields);
}
)";

constexpr const char* texture_helper = R"(
u64 make_texture(u64 address, u64 bytes, int words) {
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear.devPtr = (void*)address;
  resource.res.linear.sizeInBytes = bytes;
  resource.res.linear.desc = {32, words > 1 ? 32 : 0, words > 2 ? 32 : 0, words > 2 ? 32 : 0, cudaChannelFormatKindUnsigned};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture;
  check(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}
)";

constexpr const char* tensor_map_helper = R"(
#include <cuda.h>

// The driver's function is looked up, so that the program needs no further library. Lengths are in 32-bit words.
u64 make_tensor_map(u64 address, u64 pitch, u64 rows, u32 box_width, u32 box_rows, CUtensorMapL2promotion promotion) {
  decltype(&cuTensorMapEncodeTiled) encode = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  const cuuint64_t sizes[] = {pitch, rows}, pitch_bytes = 4 * pitch;
  const cuuint32_t box[] = {box_width, box_rows}, steps[] = {1, 1};
  CUtensorMap map;
  if (encode == nullptr ||
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, (void*)address, sizes, &pitch_bytes, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, promotion,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) {
    std::fprintf(stderr, "cuTensorMapEncodeTiled failed\n");
    std::exit(1);
  }
  const u64 on_device = allocate(sizeof map);
  check(cudaMemcpy((void*)on_device, &map, sizeof map, cudaMemcpyHostToDevice));
  return on_device;
}
)";

// The numbers in braces, twelve to a line.
std::string braced_words(std::span<const ptx::u32> words) {
  std::string text = "{";
  for (std::size_t i = 0; i < words.size(); ++i)
    text += formatted("{}{}{}", i == 0 ? "" : ",", i % 12 == 0 ? "\n      " : " ", words[i]);
  return text + "}";
}

std::string set_statement(const std::string& fields, std::span<const std::byte> bytes) {
  std::vector<ptx::u32> words(bytes.size() / sizeof(ptx::u32));
  std::memcpy(words.data(), bytes.data(), bytes.size());
  while (words.size() > 1 && words.back() == 0) words.pop_back();
  return formatted("set(arguments.{}, {});\n", fields, braced_words(words));
}

// Streams go by number, so that nothing a user typed becomes code.
std::string buffer_statements(const Point& point) {
  std::string text;
  for (const Stream& owner : point.streams) {
    const std::uint64_t bytes = point.buffer_bytes(owner);
    if (bytes == 0) continue;
    const Stream* ring = point.ring_under(owner);
    const bool short_links = ring != nullptr && ring->access.type.lane_bytes == 4;
    text += formatted("  u64 buffer{} = allocate({}{}{});\n", owner.index, short_links ? "2ull * " : "", bytes,
                      owner.pinned() ? ", true" : "");
    if (short_links) {
      text += formatted(
          "  // A ring of 32-bit links must not cross a 4 GiB boundary.\n"
          "  if (const u64 boundary = (buffer{0} | 0xffffffff) + 1; buffer{0} + {1} > boundary) buffer{0} = "
          "boundary;\n",
          owner.index, bytes);
    }
    text +=
        formatted("  fill_words<<<grid, 256>>>(buffer{}, {}, {});\n", owner.index, bytes / 4, buffer_salt(owner.index));
  }
  return text;
}

// The arguments are packed as if every allocation were at address 0, and the program adds the addresses that it gets.
std::vector<std::byte> packed_at_zero(const Point& point, const Kernel& kernel, Extent extent) {
  return pack_arguments(point, kernel, extent, {.streams = std::vector<StreamPlace>(point.streams.size())});
}

std::string control_statements(std::span<const std::byte> packed, std::size_t phases, const std::string& indent) {
  std::string text;
  for (std::size_t phase = 0; phase < phases; ++phase) {
    const std::string own = formatted("control[{}]", phase);
    text += indent + set_statement(own, packed.subspan(phase * sizeof(ptx::Control), sizeof(ptx::Control)));
    text += formatted("{}arguments.{}.report_address = report;\n", indent, own);
  }
  return text;
}

// Gives the stream its memory.
std::string base_statement(const Stream& stream) {
  const Addresses& at = stream.addresses;
  if (stream.reads_texture()) {
    return formatted("  arguments.extension[{}].texture = make_texture(buffer{}, {}, {});\n", stream.index,
                     stream.buffer, texture_bytes(at), at.width / 4);
  }
  if (stream.access.op != Op::bulk_tensor)
    return formatted("  arguments.stream[{}].base += buffer{};\n", stream.index, stream.buffer);
  const cuda::TensorShape shape = tensor_shape(stream);
  return formatted("  arguments.stream[{}].base = make_tensor_map(buffer{} + {}, {}, {}, {}, {}, {});\n", stream.index,
                   stream.buffer, at.offset, shape.pitch_bytes / 4, shape.rows, shape.box_bytes / 4, shape.box_rows,
                   promotion_name(stream.access.policy));
}

std::string argument_statements(const Point& point, const Kernel& kernel) {
  const std::vector<std::byte> whole = packed_at_zero(point, kernel, Extent::whole);
  std::string text = formatted(
      "\n  // Once they are set, fields can be changed by name: arguments.control[0].bounds.passes = 2.\n"
      "  {}Arguments<{}, {}> arguments{};\n"
      "  const u64 report = allocate(sizeof(Report) + sizeof(u32));\n{}",
      kernel.extended ? "Extended" : "", kernel.phases, point.streams.size(), kernel.extended ? "{}" : "",
      control_statements(whole, kernel.phases, "  "));
  for (const Stream& stream : point.streams) {
    const std::string own = formatted("stream[{}]", stream.index);
    const std::size_t start = stream_arguments_offset(kernel.phases, stream.index);
    text += "  " + set_statement(own, std::span(whole).subspan(start, sizeof(ptx::StreamArguments)));
    if (stream.is_extended()) {
      text += "  " +
              set_statement(formatted("extension[{}]", stream.index),
                            std::span(whole).subspan(extension_offset(kernel, stream.index), sizeof(ptx::Extension)));
    }
    text += base_statement(stream);
    if (stream.chases()) {
      text += formatted("  link_ring<<<grid, 256>>>(arguments.{0}.base, arguments.{0}.layout, {1});\n", own,
                        stream.access.type.lane_bytes);
    }
    if (stream.addresses.indices) {
      text += formatted(
          "  arguments.{0}.layout.table_address = allocate(sizeof indices{1});\n"
          "  check(cudaMemcpy((void*)arguments.{0}.layout.table_address, indices{1}, sizeof indices{1}, "
          "cudaMemcpyHostToDevice));\n",
          own, stream.index);
    }
  }
  return text;
}

std::string setting_statements(const Point& point) {
  const Launch& launch = point.launch;
  std::string text = formatted(
      "\n  check(cudaFuncSetAttribute(probe, cudaFuncAttributePreferredSharedMemoryCarveout, {}));\n", launch.carveout);
  if (launch.l2_fetch != 0)
    text += formatted("  check(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, {}));\n", launch.l2_fetch);
  for (const Stream& stream : point.streams) {
    if (stream.persist == 0) continue;
    const bool base_is_address = !stream.reads_texture() && stream.access.op != Op::bulk_tensor;
    const std::string start = base_is_address ? formatted("arguments.stream[{}].base", stream.index)
                                              : formatted("(buffer{} + {})", stream.buffer, stream.addresses.offset);
    text += formatted(
        "  check(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, gpu.persistingL2CacheMaxSize));\n"
        "  cudaStreamAttrValue window{{}};\n"
        "  window.accessPolicyWindow = {{(void*){}, {}, {:#}f, cudaAccessPropertyPersisting,\n"
        "                               cudaAccessPropertyStreaming}};\n"
        "  check(cudaStreamSetAttribute(cudaStreamLegacy, cudaStreamAttributeAccessPolicyWindow, &window));\n",
        start, stream.addresses.size, stream.persist);
  }
  return text;
}

std::string l2_statements(const Point& point) {
  const CacheState state = point.launch.cache;
  std::string text =
      "\n  // Replacement is not strict LRU, so it takes several times L2's size to drive all else out.\n"
      "  const u64 other_bytes = 3ull * gpu.l2CacheSize;\n"
      "  const u64 other = allocate(other_bytes);\n"
      "  read_through_l2<<<grid, 256>>>(other, other_bytes, 0);\n";
  if (state == CacheState::dirty) return text + "  fill_words<<<grid, 256>>>(other, other_bytes / 4, 0);\n";
  const bool empties = state != CacheState::full && point.target->can_empty_l2();
  return empties ? text + "  discard_from_l2<<<grid, 256>>>(other, other_bytes);\n" : text;
}

std::string launch_statements(const Point& point, const Kernel& kernel) {
  const Launch& launch = point.launch;
  const std::uint64_t shared = shared_bytes(point);
  std::string text = "\n";
  std::string blocks = std::to_string(launch.blocks);
  if (kernel.phases > 1) {
    text += formatted(
        "  int resident;  // The blocks wait for one another, so they must all run at once.\n"
        "  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, probe, {}, {}));\n",
        launch.threads, shared);
    blocks = formatted("min({}, resident * gpu.multiProcessorCount)", blocks);
  }
  const std::string call = formatted("  probe<<<{}, {}, {}>>>(arguments);", blocks, launch.threads, shared);
  if (launch.cache == CacheState::warm) text += call + "  // This one warms L2.\n";
  if (launch.warmup > 0) {
    text += formatted("  if (argc > 1) {{  // Stop after the warm-up.\n{}  }}\n",
                      control_statements(packed_at_zero(point, kernel, Extent::warmup), kernel.phases, "    "));
  }
  return text + call + "\n  check(cudaGetLastError());\n  check(cudaDeviceSynchronize());\n";
}

}  // namespace

std::string exported_host_code(const Point& point, const Kernel& kernel) {
  // Index tables can be long, so they are defined after main().
  constexpr std::size_t most_entries = std::size_t{1} << 20U;
  std::string declarations = point.any(&Stream::reads_texture) ? texture_helper : "";
  if (point.any([](const Stream& stream) { return stream.access.op == Op::bulk_tensor; }))
    declarations += tensor_map_helper;
  std::string tables;
  for (const Stream& stream : point.streams) {
    if (!stream.addresses.indices) continue;
    const std::vector<std::uint32_t>& entries = stream.addresses.indices->entries;
    if (entries.size() > most_entries) {
      throw InputError(formatted("stream {} has {} indices, and an exported file can hold {}", stream.name,
                                 entries.size(), most_entries));
    }
    declarations += formatted("\nextern const u32 indices{}[{}];\n", stream.index, entries.size());
    tables += formatted("\nconst u32 indices{}[] = {};\n", stream.index, braced_words(entries));
  }
  const std::string opening = formatted(
      "\nint main({0}) {{\n"
      "  const auto probe = {1}_code::{1};\n"
      "  cudaDeviceProp gpu;\n"
      "  check(cudaGetDeviceProperties(&gpu, 0));\n"
      "  const int grid = gpu.multiProcessorCount * (gpu.maxThreadsPerMultiProcessor / 256);\n",
      point.launch.warmup > 0 ? "int argc, char**" : "", kernel.name);
  return host_helpers + declarations + opening + buffer_statements(point) + argument_statements(point, kernel) +
         setting_statements(point) + l2_statements(point) + launch_statements(point, kernel) + "}\n" + tables;
}

}  // namespace cacheprobe::experiment
