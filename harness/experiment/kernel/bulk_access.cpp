#include "experiment/kernel/bulk_access.h"

namespace cacheprobe::experiment {

std::string listed_op(const code::MachineAccess& site) {
  const bool reads = site.audit.sass.starts_with("UTMALDG") || site.audit.sass.starts_with("UBLKCP.S.G");
  return site.audit.facts->op == "bulk" && !reads ? bulk_store_op : site.audit.facts->op;
}

bool is_bulk(const code::MachineAccess& site) {
  return site.audit.facts->op == "bulk" || site.audit.sass.starts_with("UBLKPF") ||
         site.audit.sass.starts_with("UTMAPF");
}

void describe_bulk_access(KernelAccess& access, const code::MachineAccess& site, const code::BulkCopy* copy) {
  const std::optional<Hint> hint = copy != nullptr && copy->has_idle_hint ? std::nullopt : site.form.hint;
  const bool is_unknown = site.audit.hint == unknown_hint;
  access.is_bulk = true;
  access.has_tensor_map = access.has_tensor_map || site.audit.sass.starts_with("UTMA");
  access.has_mixed_hint = access.has_mixed_hint || is_unknown || (hint && hint->sixteenths < 16);
  access.listed.policy = hint ? hint->text() : (is_unknown ? unknown_hint : "default");
  if (copy == nullptr || !copy->takes_hint) return;
  access.own = {.op = copy->writes ? Op::store : Op::load,
                .addressing = Addressing::global,
                .policy = hint ? parse_policy(hint->priority) : Policy(),
                .type = parse_data_type("u32")};
}

}  // namespace cacheprobe::experiment
