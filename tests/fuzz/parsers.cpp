// A libFuzzer target for each parser of ours, picked by CACHEPROBE_PARSER. Each hands what it has read to the code that
// relies on it. Any outcome but a result or an InputError is a fault.

#include <cstdlib>

#include "code/audit/query.h"
#include "code/ptx/accesses.h"
#include "code/sass/machine_access.h"
#include "core/support/files.h"
#include "core/target/catalogue.h"
#include "core/target/target_file.h"
#include "cuda/cubin.h"
#include "experiment/config/index_file.h"
#include "experiment/sweep/plan.h"
#include "parts.h"
#include "results/compare/compare.h"
#include "results/import/import.h"
#include "results/report/formats.h"
#include "results/report/json_reader.h"
#include "results/report/terminal.h"
#include "run/bundle/manifest.h"

namespace cacheprobe::test {
namespace {

using Parser = std::size_t (*)(const std::string& text);

std::size_t fuzz_result(const std::string& text) {
  const RunResult run = parse_result(text, "fuzz");
  return (terminal_report(run, false) + html_report(run) + csv_report(run) + junit_report(run, false) +
          compare_results(run, run, 0, false).text)
      .size();
}

std::size_t fuzz_listing(const std::string& text) {
  std::size_t found = 0;
  const ExpectedKernel expected{{{{Op::load, Addressing::global, {}, parse_data_type("u32")}, 0, {1}}}, {}};
  for (const auto& entry : parse_listing(text))
    found += machine_accesses(entry.second, {.arch = 90, .functions = {}}, "").size() +
             audit_kernel(entry.second, expected, 90).accesses.size() + code_digest(entry.second.text).size();
  return found;
}

std::size_t fuzz_ptx(const std::string& text) {
  std::size_t found = 0;
  const PtxModule module = parse_ptx(text, "fuzz");
  for (const auto& entry : module.functions)
    found += ptx_accesses(entry.second, ptx_address_bases(module, entry.first)).size();
  return found;
}

std::size_t fuzz_words(const std::string& text) {
  Config config = parse_config("stream = [{ size = 4096 }]", "/nonexistent/fuzz");
  if (text.find('=') == std::string::npos) return AccessQuery(text).text().size();
  add_override(config, text);
  return make_plan(config, load_target("tk1")).points.size();
}

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> all{
      {"config",
       [](const std::string& text) {
         return make_plan(parse_config(text, "/nonexistent/fuzz"), load_target("h200")).points.size();
       }},
      {"target", [](const std::string& text) { return target_file_text(parse_target(text, "fuzz")).size(); }},
      {"indices", [](const std::string& text) { return parse_index_table(text, "fuzz").entries.size(); }},
      {"profile",
       [](const std::string& text) {
         return import_report(import_profile(parse_profile(text, "fuzz"), "fuzz"), false).size();
       }},
      {"bundle", [](const std::string& text) { return manifest_text(parse_manifest(text, "fuzz")).size(); }},
      {"cubin", [](const std::string& text) { return read_cubin(text).value_or(CubinFacts()).functions.size(); }},
      {"result", fuzz_result},
      {"listing", fuzz_listing},
      {"ptx", fuzz_ptx},
      {"words", fuzz_words}};
  return all;
}

}  // namespace
}  // namespace cacheprobe::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace cacheprobe;
  using namespace cacheprobe::test;
  static const Parser parser = parsers().at(environment_variable("CACHEPROBE_PARSER"));
  try {
    static_cast<void>(parser({data, size}));
  } catch (const InputError& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
