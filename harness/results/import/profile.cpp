#include "results/import/profile.h"

#include "core/support/encoding.h"
#include "core/support/lines.h"
#include "core/support/text.h"
#include "results/import/transcript.h"

namespace cacheprobe::results {
namespace {

constexpr std::size_t most_profile_line_bytes = std::size_t{1} << 24U;

// Text that was copied from a web page has no-break spaces.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break = "\u00a0";
  std::string plain;
  while (!text.empty()) {
    const bool replace = text.starts_with(no_break);
    plain += replace ? ' ' : text.front();
    text.remove_prefix(replace ? no_break.size() : 1);
  }
  return plain;
}

// The 123 of "==123== ...", and empty for any other line.
std::string process_in(std::string_view line) {
  const std::size_t end = line.find_first_not_of("0123456789", 2);
  const bool marked = line.starts_with("==") && end != std::string_view::npos && line.substr(end, 2) == "==";
  return std::string(marked ? line.substr(2, end - 2) : "");
}

constexpr const char* mixed_profilers = "the file has tables of both nvprof and Nsight Compute; give each its own file";

// Reads the tables that have a header of nvprof's, or of Nsight Compute's CSV. Empty if there is no such header.
std::optional<ProfilerTool> read_headed_tables(std::string_view text, const std::string& origin,
                                               Transcript& transcript) {
  RowReader reader;
  std::optional<ProfilerTool> tool;
  for (Location where{origin, 1}; !text.empty(); ++where.line) {
    const std::string_view line = take_line(text);
    if (line.size() > most_profile_line_bytes) throw InputError(where, "a line can be 16 MiB at most");
    if (const std::string_view bare = trimmed(line); bare.starts_with("==")) {
      if (std::string process = process_in(bare); !process.empty()) transcript.process = std::move(process);
    } else if (RowReader nvprof = nvprof_reader(line, where), ncu = ncu_reader(line, where); nvprof || ncu) {
      const ProfilerTool found = nvprof ? ProfilerTool::nvprof : ProfilerTool::ncu;
      if (tool.value_or(found) != found) throw InputError(where, mixed_profilers);
      tool = found;
      reader = nvprof ? std::move(nvprof) : std::move(ncu);
    } else if (reader && !bare.empty()) {
      reader(line, where, transcript);
    }
  }
  return tool;
}

bool has_title_of_a_launch(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (line.find(", Context ") != std::string_view::npos && parse_ncu_title(line)) return true;
  }
  return false;
}

[[noreturn]] void explain_no_figures(std::string_view text, const std::string& origin) {
  for (Location where{origin, 1}; !text.empty(); ++where.line) {
    const std::string_view line = take_line(text);
    const std::string lower = lowercase(trimmed(line));
    const auto says = [&](const char* words) { return lower.find(words) != std::string::npos; };
    if (lower.starts_with("==") && (says("error") || says("err_") || says("no kernels") || says("no events")))
      throw InputError(where, formatted("the profiler collected nothing, and said: {}", trimmed(line)));
    if (lower.starts_with("section: ") || parse_ncu_title(line))
      throw InputError(where,
                       "this is Nsight Compute's text, but with no table of metrics; give all of its output, with no "
                       "prefix such as a time stamp on its lines");
    const bool is_source_page = says("address") && says("source");
    if (is_source_page || says("launch attribute")) {
      throw InputError(where, formatted("this is Nsight Compute's {} page, which has no hit counts; print the report "
                                        "with --page raw or --page details",
                                        is_source_page ? "source" : "session"));
    }
    if (says("time(%)"))
      throw InputError(where, "this is nvprof's summary of times; run it again with --metrics or --events");
    if (says("process id") && !says("kernel name")) throw InputError(where, "the header has no column `kernel name`");
    if (says("device") && says("context") && says("stream") && !says("kernel name"))
      throw InputError(where, "this is a trace of nvprof's; run it again with --metrics and no --print-gpu-trace");
  }
  throw InputError(Location{origin},
                   "no figures found; expected the output of nvprof --metrics or --events, with its header line, or "
                   "of ncu");
}

}  // namespace

Profile parse_profile(std::string bytes, const std::string& origin) {
  const std::string plain = with_plain_spaces(
      as_utf8(std::move(bytes), origin, "print a binary report with `ncu --import FILE --csv` or `nvprof -i FILE`"));
  if (plain.ends_with('\0')) throw InputError({origin}, "this is not text: it ends in zero bytes; copy it again");
  Transcript transcript;
  std::optional<ProfilerTool> tool = read_headed_tables(plain, origin, transcript);
  // Text needs no header, so beside another table the program's own output could pass for it.
  if ((!tool || has_title_of_a_launch(plain)) && read_ncu_text(plain, origin, transcript)) {
    if (tool == ProfilerTool::nvprof) throw InputError(Location{origin}, mixed_profilers);
    tool = ProfilerTool::ncu;
  }
  if (transcript.kernels.empty()) explain_no_figures(plain, origin);
  return {*tool, read_values(transcript, *tool)};
}

}  // namespace cacheprobe::results
