// After its 16 bytes of magic the file is little-endian words of 64 bits: the schema, the digests of the code and the
// data, the blocks and the threads in three dimensions, the counts of the sites and of the log's words, four words for
// each site, the log, and the memory_digest() of all that comes before.
#include "experiment/trace/trace_file.h"

#include <bit>
#include <cstring>

#include "code/inputs/elf_file.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view trace_magic = "cacheprobe trace";
constexpr std::uint64_t trace_header_words = 11;
constexpr std::uint64_t stored_site_words = 4;

constexpr std::uint64_t stored_trace_bytes(std::uint64_t sites, std::uint64_t log_words) {
  return trace_magic.size() + 8 * (trace_header_words + stored_site_words * sites + log_words + 1);
}

void append_words(std::string& bytes, const std::vector<std::uint64_t>& words) {
  bytes.append(reinterpret_cast<const char*>(words.data()), 8 * words.size());
}

Trace parse_trace(std::string_view bytes) {
  if (!bytes.starts_with(trace_magic)) throw InputError("it does not start as one");
  code::ByteReader reader{bytes.substr(trace_magic.size())};
  const auto word = [&] { return reader.number(8); };
  if (bytes.size() < stored_trace_bytes(0, 0)) throw InputError("it is cut short");
  if (const std::uint64_t schema = word(); schema != trace_schema)
    throw InputError(formatted("it has schema {}, and this cacheprobe reads {}", schema, trace_schema));
  Trace trace;
  trace.launch.code = word();
  trace.launch.data = word();
  for (std::uint64_t& size : trace.launch.blocks) size = word();
  for (std::uint64_t& size : trace.launch.threads) size = word();
  const std::uint64_t sites = word();
  const std::uint64_t log_words = word();
  if (sites > RequestHeader::most_sites || log_words > bytes.size() ||
      stored_trace_bytes(sites, log_words) != bytes.size())
    throw InputError(formatted("it has {} bytes, which is not the size that it states", bytes.size()));
  if (code::ByteReader{bytes.substr(bytes.size() - 8)}.number(8) != memory_digest(bytes.substr(0, bytes.size() - 8)))
    throw InputError("it is damaged, as its digest shows");
  for (std::uint64_t i = 0; i < sites; ++i) {
    trace.sites.push_back({.instruction = static_cast<code::InstructionId>(word()),
                           .bytes = static_cast<std::uint32_t>(word()),
                           .waits = word() != 0,
                           .sectors = word()});
  }
  trace.log.resize(static_cast<std::size_t>(log_words));
  if (log_words > 0) std::memcpy(trace.log.data(), reader.rest.data(), 8 * trace.log.size());
  return trace;
}

}  // namespace

void save_trace(const Trace& trace, const std::filesystem::path& file) {
  const TracedLaunch& launch = trace.launch;
  std::string bytes(trace_magic);
  bytes.reserve(static_cast<std::size_t>(stored_trace_bytes(trace.sites.size(), trace.log.size())));
  append_words(bytes, {trace_schema, launch.code, launch.data, launch.blocks[0], launch.blocks[1], launch.blocks[2],
                       launch.threads[0], launch.threads[1], launch.threads[2], trace.sites.size(), trace.log.size()});
  for (const TraceSite& site : trace.sites)
    append_words(bytes, {site.instruction, site.bytes, site.waits ? 1U : 0U, site.sectors});
  append_words(bytes, trace.log);
  append_words(bytes, {memory_digest(bytes)});
  // It is written where nobody else can see it, and has its mode before it is moved.
  const TemporaryFolder folder(std::filesystem::absolute(file).parent_path());
  const std::filesystem::path written = folder.path() / trace_file;
  replace_file(written, bytes);
  std::filesystem::permissions(written, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  std::filesystem::rename(written, file);
}

std::shared_ptr<const IndexedTrace> load_trace(const std::filesystem::path& file) try {
  constexpr auto most_bytes =
      static_cast<std::size_t>(stored_trace_bytes(RequestHeader::most_sites, trace_capacity + longest_request_words));
  if (!std::filesystem::is_regular_file(file)) throw InputError("it is no regular file");
  Trace trace = parse_trace(read_file(file, most_bytes));
  return std::make_shared<const IndexedTrace>(std::move(trace));
} catch (const std::runtime_error& error) {
  throw InputError({file.string()}, formatted("this is no trace that can be read: {}", error.what()));
}

bool has_stored_trace(const CapturedLaunch* capture) {
  std::error_code ignored;
  return capture != nullptr && std::filesystem::exists(capture->folder / trace_file, ignored);
}

}  // namespace cacheprobe::experiment
