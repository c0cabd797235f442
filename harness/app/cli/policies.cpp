#include "app/cli/commands.h"
#include "core/policy/access.h"
#include "core/support/text.h"
#include "core/target/target.h"
#include "results/report/table.h"

namespace cacheprobe::app {
namespace {

// The first two letters of its PTX opcode, or "pf" for a prefetch.
std::string short_name(const Operation& does) { return does.moves_data() ? std::string(does.ptx, 2) : "pf"; }

}  // namespace

std::string policies_text(int arch, bool colour) {
  std::vector<results::Column> columns{{"policy"},     {"on"},      {"since"}, {"SASS on " + arch_name(arch)},
                                       {"also typed"}, {"asks for"}};
  std::vector<std::string> all_ops(operations.size());
  std::transform(operations.begin(), operations.end(), all_ops.begin(), short_name);
  const char* default_sass = arch < oldest_audited_arch ? "-" : (arch >= 70 && arch < 80 ? ".SYS" : "none");
  results::add_row(columns, {"default", joined(all_ops, " "), "-", default_sass, "ld st", "no modifier"});
  for (const Modifier& row : policy_table()) {
    std::vector<std::string> ops;
    for (const Op op : row.ops) ops.push_back(short_name(operation(op)));
    const std::string own = row.sass(arch, row.ops.front());
    std::string sass = own.empty() ? (arch < 50 && row.name == "nc" ? "LDG" : "as default") : "." + own;
    if (row.slot == Slot::l2_priority) sass = "a descriptor";
    const bool known = arch >= std::max(row.least_arch, oldest_audited_arch);
    results::add_row(columns, {row.name, joined(ops, " "), arch_name(row.least_arch), known ? sass : "-",
                               joined(row.intrinsics, " "), row.meaning});
  }
  return results::render_table(columns, colour) + "\n" +
         wrapped(
             "pf is op = \"prefetch\", and cp is op = \"cp.async\". Join modifiers with dots, in any order and letter "
             "case: nc.L1::no_allocate.L2::128B. PTX allows a cache "
             "operator (ca to wt) or an L1:: priority but not both, and nc with neither lu nor cv. volatile takes only "
             "a prefetch size, and relaxed no cache operator or nc. It accepts cg.nc, "
             "but the compiler drops the cg. It also drops the ordering of a relaxed load with L1::evict_first, and "
             "for sm_80 it makes L2::128B of the L2::256B of nc, ca, cg and their kin.");
}

}  // namespace cacheprobe::app
