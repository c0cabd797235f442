#include "run/programs/capturing.h"

#include "code/inputs/loaded_code.h"
#include "core/result/signature.h"
#include "core/support/files.h"
#include "core/support/names.h"
#include "core/support/printable.h"
#include "core/support/text.h"
#include "cuda/cubin.h"
#include "experiment/config/config.h"

namespace cacheprobe::run {
namespace {

namespace fs = std::filesystem;

// A capture that has been begun.
struct BegunCapture {
  fs::path folder;
  std::string code_file = {};
  std::string remark = {};
};

std::string shape_text(const std::array<std::uint64_t, 3>& sizes) {
  if (sizes[1] == 1 && sizes[2] == 1) return std::to_string(sizes[0]);
  return formatted("\"{}x{}{}\"", sizes[0], sizes[1], sizes[2] == 1 ? "" : formatted("x{}", sizes[2]));
}

std::string captured_config_text(const Capture& capture, const BegunCapture& begun, const KernelTotal* total) {
  std::string description = formatted("launch {}", capture.launch);
  if (total != nullptr && total->launches >= capture.launch) description += formatted(" of {}", total->launches);
  if (!begun.remark.empty()) description += "; " + begun.remark;
  const std::string name = parse_signature(cuda::demangled(capture.kernel)).function;
  std::string text = formatted(R"(# A captured launch. The files beside this one hold the program's code and data.
schema = {}
name = {}
description = {}

[kernel]
file = "{}"
capture = "{}"

[launch]
blocks = {}
threads = {}
shared = {}
cache = "full"  # As earlier kernels leave L2. What it held in the program is not known.
)",
                               experiment::config_schema, toml_quoted(name.substr(0, experiment::most_name_bytes)),
                               toml_quoted(description), begun.code_file, capture_file, shape_text(capture.blocks),
                               shape_text(capture.threads), capture.shared_bytes);
  if (capture.cluster[0] > 0) text += formatted("cluster = {}\n", shape_text(capture.cluster));
  if (capture.carveout) text += formatted("carveout = {}\n", *capture.carveout);
  return text + (capture.is_cooperative ? "cooperative = true\n" : "");
}

void write_private(const fs::path& file, std::string_view content) {
  replace_file(file, content);
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
}

class Capturer {
 public:
  Capturer(const LaunchChoice& choice, const fs::path& work, const TrialSettings& settings)
      : picker_(choice), work_(fs::absolute(work)), settings_(settings) {}

  Reply answer(const Request& request, const KernelTotals& totals) try {
    switch (request.topic) {
      case Topic::hello:
        return {.wants_offers = true, .time_limit_s = settings_.time_limit_s};
      case Topic::offer:
        return offer(request, totals);
      case Topic::code:
        return take_code(request);
      case Topic::trial: {
        const BegunCapture& begun = begun_.at(request.kernel);
        const fs::path cubin = begun.folder / "kernel.cubin";
        return {.trial = try_capture(fs::exists(cubin) ? cubin : begun.folder / begun.code_file, settings_)};
      }
      case Topic::captured:
        settle(request.kernel, request.reason);
        return {};
      default:
        return {};
    }
  } catch (const std::runtime_error& error) {
    settle(request.kernel, error.what());
    return {.refusal = error.what()};
  }

  CapturedProgram finish(ProgramRun run) {
    CapturedProgram done{.run = std::move(run), .captures = {}, .notes = {}};
    for (const std::string& kernel : picker_.picked(done.run.totals)) {
      const BegunCapture begun = begun_.extract(kernel).mapped();
      const Capture capture = load_capture(begun.folder / capture_file);
      write_private(begun.folder / captured_config,
                    captured_config_text(capture, begun, find_mapped(done.run.totals, kernel)));
      done.captures.push_back({.kernel = kernel, .path = begun.folder, .launch = capture.launch});
    }
    while (!begun_.empty()) discard(begun_.begin()->first);
    for (const auto& [kernel, reason] : picker_.passed_over(done.run.totals))
      done.notes[kernel] = "not captured: " + reason;
    return done;
  }

 private:
  Reply offer(const Request& request, const KernelTotals& totals) {
    const LaunchPicker::Decision decision =
        picker_.offer(request.kernel, request.launch, totals, request.has_other_code);
    for (const std::string& kernel : decision.dropped) discard(kernel);
    if (!decision.captures) return {.next_offer = decision.next_offer};
    const fs::path folder = work_ / std::to_string(++folders_made_);
    fs::create_directory(folder);
    fs::permissions(folder, fs::perms::owner_all);
    begun_[request.kernel] = {.folder = folder};
    return {.folder = folder, .next_offer = decision.next_offer};
  }

  Reply take_code(const Request& request) {
    BegunCapture& begun = begun_.at(request.kernel);
    const code::LoadedCode code = code::loaded_code(begun.folder / image_file, request.kernel, request.arch);
    fs::remove(begun.folder / image_file);
    if (!code.refusal.empty()) throw std::runtime_error(code.refusal);
    begun.code_file = code.ptx.empty() ? "kernel.cubin" : "kernel.ptx";
    begun.remark = code.remark;
    if (!code.ptx.empty()) write_private(begun.folder / "kernel.ptx", code.ptx);
    if (!code.cubin.empty()) write_private(begun.folder / "kernel.cubin", code.cubin);
    return {.variables = code.variables};
  }

  void settle(const std::string& kernel, const std::string& reason) {
    picker_.settle(kernel, reason);
    if (!reason.empty()) discard(kernel);
  }

  void discard(const std::string& kernel) {
    std::error_code ignored;  // What is left goes with the folder that holds it.
    if (const auto node = begun_.extract(kernel)) fs::remove_all(node.mapped().folder, ignored);
  }

  LaunchPicker picker_;
  fs::path work_;
  TrialSettings settings_;
  std::size_t folders_made_ = 0;
  std::map<std::string, BegunCapture> begun_;  // By kernel.
};

}  // namespace

CapturedProgram capture_launches(const std::vector<std::string>& command, const LaunchChoice& choice,
                                 const fs::path& work, const TrialSettings& settings) {
  Capturer capturer(choice, work, settings);
  const auto answer = [&](const Request& request, const KernelTotals& totals) {
    return capturer.answer(request, totals);
  };
  return capturer.finish(run_injected(command, answer));
}

}  // namespace cacheprobe::run
