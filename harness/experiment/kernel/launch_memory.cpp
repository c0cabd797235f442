#include "experiment/kernel/launch_memory.h"

#include <algorithm>
#include <cstring>

#include "core/support/files.h"
#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

LaunchMemory memory_by_rule(const KernelPoint& point) {
  LaunchMemory memory;
  memory.parameters = point.arguments.parameters;
  for (const auto& [argument, rule] : point.arguments.buffers) {
    // A cubin's buffers are counted by windows, which are of whole pages.
    const cuda::DeviceRange range{
        point.source->cubin ? pages_for(argument.label(), rule.bytes(), false, memory.on_device)
                            : memory.on_device.emplace_back(memory_for(argument.label(), rule.bytes())).address(),
        static_cast<std::size_t>(rule.bytes())};
    std::memcpy(&memory.parameters.at(argument.index.value()).at(argument.offset.value_or(0)), &range.address,
                sizeof range.address);
    // It is not cleared first, which would take one core longer than all of them take to fill it.
    const std::shared_ptr<char> contents(std::allocator<char>().allocate(range.bytes),
                                         [range](char* own) { std::allocator<char>().deallocate(own, range.bytes); });
    rule.write_to(contents.get());
    memory.on_host.push_back(contents);
    memory.buffers.push_back({range.address, range.address + range.bytes});
    memory.parts.push_back({.label = argument.label(),
                            .range = range,
                            .initial = {contents.get(), range.bytes},
                            .may_be_read = point.source->may_touch(argument, &KernelAccess::may_read)});
  }
  return memory;
}

bool may_load_addresses(const KernelSource& source) {
  return std::ranges::any_of(source.accesses, [](const KernelAccess& access) { return !access.listed.argument.index; });
}

LaunchMemory memory_as_captured(const KernelPoint& point, Placing placing) {
  const CapturedLaunch& capture = *point.capture;
  LaunchMemory memory;
  const PlacedCapture placement = place_capture(capture, placing);
  const std::vector<std::uint64_t>& starts = placement.starts;
  memory.in_place = placement.in_place;
  memory.on_device = placement.moved;
  const auto moved = [&](std::uint64_t address) { return moved_address(capture, starts, address); };
  memory.parameters = moved_parameters(capture, starts);
  memory.may_have_stale_pointers =
      starts != transformed(capture.memory, &CapturedMemory::address) && may_load_addresses(*point.source);
  memory.buffers = transformed(point.arguments.buffers, [&](const BufferArgument& buffer) {
    const measuring::AddressRange range = captured_range(capture, buffer);
    return measuring::AddressRange{moved(range.begin), moved(range.begin) + range.bytes()};
  });
  if (const CapturedWindow& window = capture.window; window.bytes > 0) {
    memory.window = cuda::normal_window(moved(window.address), window.bytes);
    memory.window->hitRatio = static_cast<float>(window.hit_ratio);
    memory.window->hitProp = static_cast<CUaccessProperty>(window.hit_property);
    memory.window->missProp = static_cast<CUaccessProperty>(window.miss_property);
  }
  for (const CapturedPiece& piece : captured_pieces(capture, point.arguments.buffers)) {
    const CapturedMemory& whole = *piece.memory;
    if (piece.offset == 0) memory.on_host.push_back(map_file(capture.folder / whole.file, whole.bytes));
    const auto is_read = [&](const ArgumentRef& argument) {
      return point.source->may_touch(argument, &KernelAccess::may_read);
    };
    const auto bytes = static_cast<std::size_t>(piece.bytes);
    memory.parts.push_back({.label = piece.arguments.empty()
                                         ? "the memory of " + whole.file
                                         : joined(transformed(piece.arguments, &ArgumentRef::label), " and "),
                            .range = {moved(whole.address + piece.offset), bytes},
                            .initial = {memory.on_host.back().get() + piece.offset, bytes},
                            .may_be_read = piece.arguments.empty() || std::ranges::any_of(piece.arguments, is_read),
                            .captured = &whole,
                            .offset = piece.offset});
  }
  return memory;
}

}  // namespace

Placing best_placing(const KernelPoint& point) {
  const KernelSource& source = *point.source;
  const bool may_move = source.cubin && source.unseen.empty() && !may_load_addresses(source);
  return may_move && point.capture && has_shared_pages(*point.capture) ? Placing::pages_apart : Placing::as_in_program;
}

LaunchMemory launch_memory(const KernelPoint& point, Placing placing) {
  LaunchMemory memory = point.capture ? memory_as_captured(point, placing) : memory_by_rule(point);
  for (const LaunchMemory::Part& part : memory.parts) cuda::upload(part.range.address, part.initial);
  return memory;
}

}  // namespace cacheprobe::experiment
