// The commands that list what cacheprobe knows.
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "core/policy/table.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "results/report/table.h"

namespace cacheprobe::app {
namespace {

// Two letters for each operation, in the order of Op.
std::string short_name(Op op) {
  constexpr std::array names{"ld", "st", "pf", "cp", "bk", "tn", "bp", "at", "rd", "tx", "dc", "ap"};
  static_assert(names.size() == all_operations.size());
  return names.at(static_cast<std::size_t>(op));
}

std::string short_names_text() {
  const auto explained = [](const Operation& does) {
    return short_name(named<Op>(does.name).value()) + " " + does.name;
  };
  return "The values of op are: " + joined(transformed(all_operations, explained), ", ") + ". ";
}

}  // namespace

int policies_command(const Arguments& given) {
  const int arch = given.arch.empty() ? load_target(default_target).arch : parse_arch(given.arch);
  std::vector<results::Column> columns{
      {"policy"},  {"on"}, {"since", {}, false, 2}, {"SASS on " + arch_name(arch)}, {"also typed", {}, false, 1},
      {"asks for"}};
  const char* default_sass = arch < oldest_audited_arch ? "-" : (arch >= 70 && arch < 80 ? ".SYS" : "none");
  results::add_row(columns, {"default", "all", "-", default_sass, "ld st", "no modifier"});
  for (const Modifier& row : policy_table()) {
    const std::vector<std::string> ops = transformed(row.ops, short_name);
    const std::string own = row.sass(arch, row.ops.front());
    std::string sass = own.empty() ? (arch < 50 && row.name == "nc" ? "LDG" : "as default") : "." + own;
    if (row.slot == Slot::l2_priority) sass = "a descriptor";
    const bool known = arch >= std::max(row.least_arch, oldest_audited_arch);
    results::add_row(columns, {row.name, joined(ops, " "), arch_name(row.least_arch), known ? sass : "-",
                               joined(row.intrinsics, " "), row.meaning});
  }
  const results::Screen screen = standard_screen(given);
  std::cout << results::render_table(columns, screen) << "\n";
  std::cout << screen.wrapped(
      short_names_text() +
      "Join modifiers with dots, in any order and letter "
      "case: nc.L1::no_allocate.L2::128B. PTX allows a cache "
      "operator (ca to wt) or an L1:: priority but not both, and nc with neither lu nor cv. volatile takes only "
      "a prefetch size, and other orderings no cache operator or nc. An acquire beyond the block adds CCTL.IVALL, and "
      "a release a MEMBAR. It accepts cg.nc, "
      "but the compiler drops the cg. It also drops the ordering of a relaxed load with L1::evict_first, and "
      "for sm_80 it makes L2::128B of the L2::256B of nc, ca, cg and the like.");
  return 0;
}

int targets_command(const Arguments& given) {
  std::vector<results::Column> columns{
      {"target"}, {"GPU"}, {"arch"}, {"SMs", {}, true}, {"L1", {}, true}, {"L2", {}, true}, {"partitions", {}, true},
      {"figures"}};
  for (const auto& [name, target] : known_targets()) {
    const auto cached = [has = target.has_caches()](const std::string& text) { return has ? text : "-"; };
    results::add_row(
        columns, {name, target.name, arch_name(target.arch), std::to_string(target.sms),
                  cached(bytes_text(static_cast<double>(target.l1_bytes))),
                  cached(bytes_text(static_cast<double>(target.l2_bytes))),
                  cached(std::to_string(target.l2_partitions)), target.measured.empty() ? "documented" : "measured"});
  }
  const results::Screen screen = standard_screen(given);
  std::cout << results::render_table(columns, screen) << "\n";
  std::cout << screen.wrapped(
      formatted("Pick one with `run --target NAME`; without a GPU the default is {}. `cacheprobe characterize -o "
                "FILE` describes this machine's GPU, and --target takes that file too.",
                default_target));
  return 0;
}

}  // namespace cacheprobe::app
