#include "experiment/kernel/captured.h"

#include <algorithm>
#include <cstring>

#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

constexpr std::size_t address_bytes = 8;

std::uint64_t address_at(const std::string& parameter, std::size_t offset) {
  std::uint64_t address = 0;
  std::memcpy(&address, &parameter.at(offset), address_bytes);
  return address;
}

std::uint64_t address_of(const CapturedLaunch& capture, const ArgumentRef& argument) {
  return address_at(capture.parameters.at(argument.index.value()), argument.offset.value_or(0));
}

void check_captured_sizes(const CapturedLaunch& capture, const std::vector<code::KernelParameter>& parameters) {
  const auto sizes_text = [](const std::vector<std::size_t>& sizes) {
    return joined(transformed(sizes, [](std::size_t size) { return std::to_string(size); }), ", ");
  };
  const auto given = transformed(capture.parameters, [](const std::string& bytes) { return bytes.size(); });
  const auto wanted = transformed(parameters, &code::KernelParameter::bytes);
  if (given == wanted) return;
  throw InputError(formatted("the captured launch has parameters of ({}) bytes, and this kernel takes ({})",
                             sizes_text(given), sizes_text(wanted)));
}

}  // namespace

const CapturedMemory* CapturedLaunch::memory_of(std::uint64_t address) const {
  const CapturedMemory* ending = nullptr;
  for (const CapturedMemory& each : memory) {
    if (each.holds(address)) return &each;
    if (address == each.address + each.bytes) ending = &each;
  }
  return ending;
}

cuda::Grid captured_grid(const Capture& capture) {
  const auto shape = [](const std::array<std::uint64_t, 3>& sizes) { return cuda::Dim3(sizes[0], sizes[1], sizes[2]); };
  return {.blocks = shape(capture.blocks),
          .threads = shape(capture.threads),
          .shared_bytes = capture.shared_bytes,
          .cooperative = capture.is_cooperative,
          .cluster = capture.cluster[0] > 0 ? std::optional(shape(capture.cluster)) : std::nullopt};
}

KernelArguments captured_arguments(const CapturedLaunch& capture,
                                   const std::vector<code::KernelParameter>& parameters) {
  check_captured_sizes(capture, parameters);
  KernelArguments arguments;
  arguments.parameters = capture.parameters;
  std::set<std::uint64_t> starts;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const code::KernelParameter& parameter = parameters[index];
    arguments.names.push_back({.index = index, .name = parameter.name});
    for (std::size_t offset = 0; offset + address_bytes <= parameter.bytes; offset += address_bytes) {
      const ArgumentRef place = argument_named(formatted("arg{}+{}", index, offset), parameters);
      const std::uint64_t address = address_of(capture, place);
      const CapturedMemory* memory = capture.memory_of(address);
      if (memory == nullptr || !memory->holds(address)) continue;
      if (!memory->variable.empty())
        throw InputError(formatted("{} points into the kernel's own variable {}, which a replay has elsewhere",
                                   place.label(), memory->variable));
      arguments.buffers.push_back({.argument = place, .contents = {}});
      starts.insert(address);
    }
  }
  for (BufferArgument& buffer : arguments.buffers) {
    const std::uint64_t address = address_of(capture, buffer.argument);
    const CapturedMemory& memory = *capture.memory_of(address);
    const auto next = starts.upper_bound(address);
    buffer.contents.count =
        (next != starts.end() && memory.holds(*next) ? *next : memory.address + memory.bytes) - address;
  }
  return arguments;
}

measuring::AddressRange captured_range(const CapturedLaunch& capture, const BufferArgument& buffer) {
  const std::uint64_t address = address_of(capture, buffer.argument);
  return {address, address + buffer.contents.bytes()};
}

std::vector<CapturedPiece> captured_pieces(const CapturedLaunch& capture, const std::vector<BufferArgument>& buffers) {
  std::vector<CapturedPiece> pieces;
  for (const CapturedMemory& memory : capture.memory) {
    if (!memory.variable.empty()) continue;
    std::map<std::uint64_t, std::vector<ArgumentRef>> cuts{{0, {}}};
    for (const BufferArgument& buffer : buffers) {
      const std::uint64_t address = address_of(capture, buffer.argument);
      if (memory.holds(address)) cuts[(address - memory.address) / 8 * 8].push_back(buffer.argument);
    }
    for (auto cut = cuts.begin(); cut != cuts.end(); ++cut) {
      const std::uint64_t end = std::next(cut) != cuts.end() ? std::next(cut)->first : memory.bytes;
      pieces.push_back({.memory = &memory, .offset = cut->first, .bytes = end - cut->first, .arguments = cut->second});
    }
  }
  return pieces;
}

std::uint64_t moved_address(const CapturedLaunch& capture, const std::vector<std::uint64_t>& starts,
                            std::uint64_t address) {
  const CapturedMemory* memory = capture.memory_of(address);
  if (memory == nullptr) return address;
  return starts.at(static_cast<std::size_t>(memory - capture.memory.data())) + (address - memory->address);
}

std::vector<std::string> moved_parameters(const CapturedLaunch& capture, const std::vector<std::uint64_t>& starts) {
  std::vector<std::string> parameters = capture.parameters;
  for (std::string& parameter : parameters) {
    for (std::size_t offset = 0; offset + address_bytes <= parameter.size(); offset += address_bytes) {
      const std::uint64_t address = moved_address(capture, starts, address_at(parameter, offset));
      std::memcpy(&parameter[offset], &address, address_bytes);
    }
  }
  return parameters;
}

bool shares_written_memory(const CapturedLaunch& capture, const KernelSource& source,
                           const std::vector<BufferArgument>& buffers, const KernelAccess& access) {
  const auto memory_of = [&](const BufferArgument& buffer) {
    return capture.memory_of(address_of(capture, buffer.argument));
  };
  const auto own = std::ranges::find(buffers, access.listed.argument.id(),
                                     [](const BufferArgument& buffer) { return buffer.argument.id(); });
  if (own == buffers.end()) return false;
  const CapturedMemory* memory = memory_of(*own);
  return memory->digest_before != memory->digest_after ||
         std::ranges::any_of(buffers, [&](const BufferArgument& other) {
           return memory_of(other) == memory && source.may_touch(other.argument, &KernelAccess::may_write);
         });
}

}  // namespace cacheprobe::experiment
