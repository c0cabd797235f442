#include "cli/commands.h"
#include "policy/access.h"
#include "report/table.h"
#include "support/text.h"
#include "target/target.h"

namespace cacheprobe {

std::string policies_text(int arch, bool colour) {
  std::vector<Column> columns{{"policy"},     {"on"},      {"since"}, {"SASS on " + arch_name(arch)},
                              {"also typed"}, {"asks for"}};
  add_row(columns, {"default", "ld st", "-", arch < 80 ? ".SYS" : "none", "ld st", "no modifier"});
  for (const Modifier& row : policy_table()) {
    const std::string& sass = arch < 80 ? row.sass_turing : row.sass_ampere;
    const bool known = arch >= std::max(row.least_arch, oldest_audited_arch);
    add_row(columns, {row.name, row.on_loads && row.on_stores ? "ld st" : (row.on_loads ? "ld" : "st"),
                      arch_name(row.least_arch), known ? (sass.empty() ? "as default" : "." + sass) : "-",
                      joined(row.intrinsics, " "), row.meaning});
  }
  return render_table(columns, colour) + "\n" +
         wrapped(
             "Join modifiers with dots, in any order and letter case: nc.L1::no_allocate.L2::128B. PTX allows a cache "
             "operator (ca to wt) or an L1:: priority but not both, and nc with neither lu nor cv. It accepts cg.nc, "
             "but the compiler drops the cg.");
}

}  // namespace cacheprobe
