#include "experiment/streams/export/export.h"

#include <set>

#include "core/result/readings.h"
#include "core/support/embedded.h"
#include "core/support/lines.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/support/wrapping.h"
#include "experiment/judge/gather.h"
#include "experiment/streams/stream_launch.h"
#include "experiment/streams/traffic.h"

namespace cacheprobe::experiment {
namespace {

// A line break would end the comment, and a backslash would carry it on to the next line.
std::string as_comment(std::string text) {
  std::replace(text.begin(), text.end(), '\\', '/');
  std::string comment;
  for (const std::string& line : split(trimmed(wrapped(text)), '\n')) comment += "// " + line + "\n";
  return comment;
}

// Nsight Compute refuses a list with a counter that the chip lacks.
std::vector<std::string> counters_to_profile(const Point& point) {
  const Target& target = *point.target;
  std::vector<std::string> names{counters::load_requests, counters::store_requests, counters::l1_sectors,
                                 counters::l1_hits,       counters::l2_sectors,     counters::l2_near_hits};
  for (const std::string& name : other_accesses_of(point).counter_names()) names.push_back(name);
  if (target.l2_partitions > 1) names.emplace_back(counters::l2_far_hits);
  if (has_system_l2(target.arch) && point.any(&Stream::pinned)) {
    for (const char* name : {counters::l2_sectors, counters::l2_near_hits})
      names.push_back(counters::of_system_l2(name));
  }
  if (target.shares_host_memory()) return names;
  for (const char* way : {"read", "write"})
    names.push_back(formatted("dram__bytes_{}{}.sum", target.arch >= 120 ? "op_" : "", way));
  return names;
}

// What the counters of loads and stores do not see. Each begins with a comma.
std::string further_counts(const Point& point, const std::vector<Traffic>& traffic) {
  const Metrics planned = planned_metrics(point, traffic);
  std::string text;
  for (const OtherMetric& other : other_metrics) {
    if (const Metric* count = planned.find(other.name))
      text += formatted(", {} for {}", count_text(count->value), other.name);
  }
  return text;
}

std::string opening_comment(const Plan& plan, const Point& point, const Kernel& kernel, std::string file) {
  constexpr std::string_view plain = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-.";
  if (file.find_first_not_of(plain) != std::string::npos || file.starts_with('-')) file = "THIS_FILE.cu";
  std::string params;
  for (const std::string& axis : plan.axes)
    params += formatted(", {}{} = {}", params.empty() ? "with " : "", axis, value_text(axis, *point.param(axis)));
  const Target& target = *point.target;
  const std::vector<Traffic> traffic = TrafficCounter().count(point);
  const Traffic loads = total_traffic(point, traffic, &Stream::loads);

  std::string advice = formatted(
      "The program puts L2 in the state \"{}\" itself, so it is the program that must be replayed and not the kernel. ",
      name_of(point.launch.cache));
  if (target.arch == 120) advice += "In CUDA 12.8 the names of DRAM's counters have no `op_`. ";
  if (point.launch.warmup > 0) advice += "Take off the counts of `./probe warm-up`, which stops after the warm-up. ";
  advice += formatted(
      "{} {} for {}{}, and {}. With --csv, `cacheprobe import` turns its counts into hit rates.",
      point.launch.sink == Sink::value
          ? "Nsight Compute should count"
          : "The compiler is free to delete or skip these loads, and Nsight Compute will then not count",
      counted(loads.instructions, "load request"), counted(loads.sectors, "sector"), further_counts(point, traffic),
      counted(total_traffic(point, traffic, &Stream::stores).instructions, "store request"));
  return as_comment(plan.name + (plan.description.empty() ? "" : ": " + plan.description)) +
         as_comment(formatted("Written by cacheprobe for {} and the sizes of {}{}.", arch_name(target.arch),
                              target.name, params)) +
         formatted(
             "//\n//   nvcc -std=c++17 -arch={} -o probe {}\n//   m={}\n"
             "//   ncu --replay-mode application --cache-control none --clock-control none -k {} {}--metrics $m "
             "./probe\n//\n",
             arch_name(target.arch), file, joined(counters_to_profile(point), "\n//   m=$m,"), kernel.name,
             point.launch.cache == CacheState::warm ? "--launch-skip 1 " : "") +
         as_comment(advice);
}

std::string pace_text(const Stream& stream) {
  return (stream.share > 1 ? formatted(", shared by {} blocks", stream.share) : "") +
         (stream.every > 1 ? formatted(", every {} steps", stream.every) : "") + (stream.wraps ? "" : ", once");
}

constexpr const char* experiment_heading = "The experiment";

// The kernel comes after the headers that it needs, so this says what it does and where it is.
std::string summary_comment(const Point& point, const Kernel& kernel) {
  const Launch& launch = point.launch;
  std::string text = "//\n" + as_comment(formatted("The kernel is the one that `cacheprobe run` compiles. Its inline "
                                                   "PTX and its launch follow the headers, under "
                                                   "\"---- {}\". It runs {} of {}, which make these accesses:",
                                                   experiment_heading, counted(launch.blocks, "block"),
                                                   counted(launch.threads, "thread")));
  for (const Stream& stream : point.streams) {
    const Addresses& at = stream.addresses;
    text += formatted("//   Access{}: {}, {} over {}, stride {}, passes {}{}{}\n", stream.index,
                      ptx_instruction(stream.access), name_of(at.pattern), bytes_text(static_cast<double>(at.size)),
                      at.stride, stream.passes, kernel.phases > 1 ? formatted(", phase {}", stream.phase) : "",
                      pace_text(stream));
  }
  return text;
}

// A file of ptx/ after those that it includes, but for those in `pasted`, to which it adds them.
// NOLINTNEXTLINE(misc-no-recursion): each file is pasted once.
std::string pasted_header(const std::string& name, std::set<std::string>& pasted) {
  if (!pasted.insert(name).second) return "";
  const auto is_named = [&](const EmbeddedFile& file) { return file.name == name; };
  std::string included;
  std::string own = formatted("\n// ---- {}\n", name);
  for (std::string_view rest = std::find_if(device_sources().begin(), device_sources().end(), is_named)->text;
       !rest.empty();) {
    const std::string_view line = take_line(rest);
    if (line.starts_with("#include \"")) {
      included += pasted_header(split(line, '"').at(1), pasted);
    } else if (line != "#pragma once" && !(line.empty() && own.ends_with("\n\n"))) {
      own += formatted("{}\n", line);
    }
  }
  return included + own;
}

std::string pasted_headers(const Target& target, const Kernel& kernel) {
  std::set<std::string> pasted;
  std::string text = "\n#pragma nv_diag_suppress 177  // Not all that the headers declare is used.\n";
  text += pasted_header("walk.cuh", pasted);
  if (kernel.extended) text += pasted_header("extended_stream.cuh", pasted);
  // nvcc's host pass has no __CUDA_ARCH__, and it must see the kernel that empties L2 if the device pass does.
  constexpr std::string_view arch_test = "#if __CUDA_ARCH__ >= 800";
  std::string support = pasted_header("support.cuh", pasted);
  return text + support.replace(support.find(arch_test), arch_test.size(), target.can_empty_l2() ? "#if 1" : "#if 0");
}

}  // namespace

std::string export_point(const Plan& plan, std::optional<std::size_t> number, const std::string& file_name) {
  if (number ? *number > plan.points.size() : plan.points.size() > 1)
    throw InputError(formatted("{} has {}; pick one by its number in the table with --point, or with --set", plan.name,
                               counted(plan.points.size(), "point")));
  const PlannedPoint& planned = plan.points.at(number.value_or(1) - 1);
  const Point& point = planned.point;
  if (point.own)
    throw InputError("export writes generated kernels; `dump --stage ptx` prints yours under its policies");
  if (!planned.unsupported.empty()) throw InputError(planned.unsupported);
  if (point.target->arch < 70)
    throw InputError("Nsight Compute needs sm_70 or later, so there is no export for " + point.target->name);

  const Kernel kernel = generate_kernel(point);
  return formatted("{}{}\n#include <cstdio>\n#include <cstdlib>\n#include <cstring>\n{}\n// ---- {}\n\n{}{}",
                   opening_comment(plan, point, kernel, file_name), summary_comment(point, kernel),
                   pasted_headers(*point.target, kernel), experiment_heading, kernel.definition,
                   exported_host_code(point, kernel));
}

}  // namespace cacheprobe::experiment
