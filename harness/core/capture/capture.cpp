#include "core/capture/capture.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "core/capture/json.h"
#include "core/support/files.h"
#include "core/support/paths.h"

namespace cacheprobe::inline core {

// NOLINTBEGIN(misc-use-internal-linkage): argument-dependent lookup must find these.
void json_keys(auto& json, MaybeConst<CapturedMemory> auto& memory) {
  json.required("address", memory.address);
  json.count("bytes", memory.bytes, std::uint64_t{1} << 48U);
  json.required("file", memory.file);
  json.optional("variable", memory.variable);
  json.optional("pinned", memory.is_pinned, memory.is_pinned);
  digest_key(json, "digest_before", memory.digest_before);
  digest_key(json, "digest_after", memory.digest_after);
}

void json_keys(auto& json, MaybeConst<CapturedRange> auto& range) {
  json.required("address", range.address);
  json.count("bytes", range.bytes, std::uint64_t{1} << 48U);
}

void json_keys(auto& json, MaybeConst<CapturedWindow> auto& window) {
  json.required("address", window.address);
  json.required("bytes", window.bytes);
  json.required("hit_ratio", window.hit_ratio);
  json.count("hit_property", window.hit_property, 2U);
  json.count("miss_property", window.miss_property, 2U);
}

// The parameters and the carveout are not among these.
void json_keys(auto& json, MaybeConst<Capture> auto& capture) {
  json.required("kernel", capture.kernel);
  json.required("launch", capture.launch);
  json.required("arch", capture.arch);
  json.required("image", capture.image);
  json.required("blocks", capture.blocks);
  json.required("threads", capture.threads);
  json.optional("cluster", capture.cluster, capture.cluster[0] > 0);
  json.required("shared_bytes", capture.shared_bytes);
  json.optional("cooperative", capture.is_cooperative, capture.is_cooperative);
  json.optional("window", capture.window, capture.window.bytes > 0);
  json.optional("persisting_bytes", capture.persisting_bytes, capture.persisting_bytes > 0);
  json.required("memory", capture.memory);
  json.optional("trimmed", capture.trimmed, !capture.trimmed.empty());
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

std::string bytes_of_hex(const std::string& digits) {
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    unsigned char byte = 0;
    const char* end = digits.data() + at + 2;
    if (at + 2 > digits.size() || std::from_chars(end - 2, end, byte, 16).ptr != end)
      throw InputError("a parameter is not pairs of hexadecimal digits");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

void check_captured_memory(std::vector<CapturedMemory> memory, const std::filesystem::path& folder) {
  std::ranges::sort(memory, {}, &CapturedMemory::address);
  for (std::size_t i = 0; i < memory.size(); ++i) {
    const CapturedMemory& own = memory[i];
    if (own.bytes == 0 || own.address + own.bytes < own.address || (i > 0 && memory[i - 1].holds(own.address)))
      throw InputError(formatted("the memory at {:#x} is empty or overlaps another", own.address));
    const std::filesystem::path file = folder / own.file;
    if (std::filesystem::path(own.file).has_parent_path() || !std::filesystem::is_regular_file(status_of(file)))
      throw InputError(formatted("its folder has no file `{}`; copy a capture whole", own.file));
    if (const std::uint64_t size = std::filesystem::file_size(file); size != own.bytes)
      throw InputError(formatted("{} has {} bytes, and had {} when it was captured", own.file, size, own.bytes));
  }
}

}  // namespace

std::vector<std::uint64_t> parameter_words(const Capture& capture) {
  constexpr std::size_t word_bytes = sizeof(std::uint64_t);
  std::vector<std::uint64_t> words;
  for (const std::string& parameter : capture.parameters) {
    for (std::size_t at = 0; at + word_bytes <= parameter.size(); at += word_bytes)
      std::memcpy(&words.emplace_back(), &parameter[at], word_bytes);
  }
  return words;
}

std::string capture_text(const Capture& capture) {
  nlohmann::ordered_json json{{"schema", capture_schema}};
  json.update(nlohmann::ordered_json(capture));
  if (capture.carveout) json["carveout"] = *capture.carveout;
  json["parameters"] = transformed(capture.parameters, [](const std::string& bytes) {
    return joined(transformed(bytes, [](char c) { return formatted("{:02x}", static_cast<unsigned char>(c)); }), "");
  });
  return json.dump(2) + "\n";
}

Capture load_capture(const std::filesystem::path& file) {
  constexpr std::size_t most_capture_text = std::size_t{16} << 20U;
  try {
    const auto json = nlohmann::ordered_json::parse(read_file(file, most_capture_text));
    if (json.at("schema") != capture_schema)
      throw InputError(formatted("this cacheprobe reads captures of schema {} alone; upgrade it", capture_schema));
    auto capture = json.get<Capture>();
    if (json.contains("carveout")) capture.carveout = whole_up_to(json["carveout"], std::uint64_t{100});
    capture.parameters = transformed(json.at("parameters").get<std::vector<std::string>>(), bytes_of_hex);
    check_captured_memory(capture.memory, file.parent_path());
    return capture;
  } catch (const nlohmann::json::exception& error) {
    throw InputError({file.string()}, formatted("it is not the {} of a capture: {}", capture_file, error.what()));
  } catch (const InputError& error) {
    throw InputError({file.string()}, error.what());
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

}  // namespace cacheprobe::inline core
