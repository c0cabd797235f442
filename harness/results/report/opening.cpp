// The first lines of a report, which say where its numbers come from.
#include "results/report/terminal.h"

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "results/report/columns.h"

namespace cacheprobe::results {
namespace {

// Only what a stored result keeps of a target is compared, so that `report` says what `run` said.
bool model_was_validated_on(const Target& target) {
  static const std::array validated{load_target("h100"), load_target("h200")};
  return std::ranges::any_of(validated, [&](const Target& card) {
    return target.name == card.name && target.arch == card.arch && target.sms == card.sms &&
           target.l1_bytes == card.l1_bytes && target.l2_bytes == card.l2_bytes;
  });
}

std::string target_text(const Target& target) { return formatted("{} ({})", target.name, arch_name(target.arch)); }

// Lists the GPUs of the points that `picks` holds for, among those of own kernels or those of streams.
std::string gpus_text(const RunResult& run, bool own_kernels, const auto& picks) {
  std::vector<std::string> texts;
  for (const ExperimentResult& experiment : run.experiments) {
    if (has_own_kernel(experiment) != own_kernels) continue;
    for (const PointResult& point : experiment.points) {
      if (!picks(point, experiment.target_of(point))) continue;
      const std::string text = target_text(experiment.target_of(point));
      if (!contains(texts, text)) texts.push_back(text);
    }
  }
  return joined(texts, ", ");
}

bool is_unvalidated_prediction(const PointResult& point, const Target& target) {
  return (point.method == Method::model || !point.prediction.values.empty()) && !model_was_validated_on(target);
}

bool is_traced(const PointResult& point, const Target& /*target*/) { return is_replayed(point); }

// The GPUs of all the predictions that nothing vouches for.
std::string unvalidated_gpus(const RunResult& run) {
  const std::string streams = gpus_text(run, false, is_unvalidated_prediction);
  const std::string own = gpus_text(run, true, [](const PointResult& point, const Target& target) {
    return (is_replayed(point) || !point.prediction.values.empty()) && !model_was_validated_on(target);
  });
  return streams.empty() || own.empty() || streams == own ? std::max(streams, own) : streams + ", " + own;
}

std::string predictions_headline(const RunResult& run) {
  const std::string validated = gpus_text(run, false, std::not_fn(is_unvalidated_prediction));
  const bool lacks_own =
      std::ranges::any_of(run.experiments, has_own_kernel) && gpus_text(run, true, is_traced).empty();
  return formatted("{}Nothing was measured.{}",
                   validated.empty() ? "" : formatted("Predictions of the cache model for {}. ", validated),
                   lacks_own ? " Your own kernels are not predicted." : "");
}

std::string headline(const RunResult& run) {
  if (run.kind == ResultKind::profile) return formatted("Figures from {}, imported.", run.conditions.profiler);
  if (run.kind == ResultKind::code) return "SASS audit. Nothing is run.";
  const std::string& cuda = run.conditions.cuda_version;
  const std::string gpu = target_text(run.experiments.front().target);
  const Method method = run.conditions.method;
  // The latency probes do not know an own kernel, and the model does only by its trace.
  if (std::ranges::all_of(run.experiments, has_own_kernel)) {
    const bool has_traces = !gpus_text(run, true, is_traced).empty();
    if (method == Method::model && has_traces) return "Nothing was measured.";
    if (method != Method::counters && has_traces)
      return formatted("{}, CUDA {}: times, with no measured hit rates.", gpu, cuda);
    if (method == Method::model)
      return formatted("Compiled for {}. Nothing was measured: the cache model does not run your own kernel.",
                       gpus_text(run, true, [](const PointResult&, const Target&) { return true; }));
    if (method == Method::latency || method == Method::timing_only)
      return formatted("{}, CUDA {}: times, with no hit rates.", gpu, cuda);
  }
  switch (method) {
    case Method::counters:
      return formatted("{}, CUDA {}: hit rates from hardware counters{}.", gpu, cuda,
                       run.conditions.profiler.empty() ? "" : ", through Nsight Compute");
    case Method::latency:
      return formatted("{}, CUDA {}: hit rates from {}load latency.", gpu, cuda,
                       run.conditions.profiler.empty() ? "" : "nvprof where it has them, and otherwise from ");
    case Method::timing_only:
      return formatted("{}, CUDA {}: times and planned counts, with no hit rates.", gpu, cuda);
    case Method::model:
      return predictions_headline(run);
    default:
      return formatted("SASS audit{}. Nothing is run, so only `sass` expectations are checked.",
                       cuda.empty() ? "" : " with CUDA " + cuda);
  }
}

}  // namespace

std::string opening_text(const RunResult& run, const Screen& screen) {
  const Conditions& conditions = run.conditions;
  const bool measured = on_gpu(conditions.method);
  const auto names_a_target = [](const PointResult& point, const Target&) { return point.named_target != nullptr; };
  std::string text;
  if (const std::string gpus = unvalidated_gpus(run); !gpus.empty()) {
    text += screen.wrapped(
        formatted("Unvalidated predictions for {}: the cache model was validated only on the H100 and H200.", gpus));
  }
  text += screen.wrapped(headline(run));
  if (!conditions.cause.empty())
    text += screen.wrapped(formatted("{}: {}.", measured ? "No counters" : "Cannot measure here", conditions.cause));
  if (const std::string named = gpus_text(run, false, names_a_target); measured && !named.empty())
    text += screen.wrapped(formatted("The rows for {} are the model's predictions.", named));
  if (const std::string named = gpus_text(run, true, names_a_target); measured && !named.empty())
    text += screen.wrapped(formatted("Your own kernel was not run for {}.", named));
  if (const std::string traced = gpus_text(run, true, is_traced); !traced.empty())
    text += screen.wrapped(formatted(
        "Your own kernel's hit rates on {} are the cache model's predictions, from a trace of its addresses.", traced));
  return text;
}

}  // namespace cacheprobe::results
