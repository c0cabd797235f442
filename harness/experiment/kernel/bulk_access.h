#pragma once

#include <string>

#include "code/ptx/bulk_copies.h"
#include "code/sass/machine_access.h"
#include "experiment/kernel/source.h"

// The bulk copies and bulk prefetches among the accesses of a user's kernel.
namespace cacheprobe::experiment {

// Its op as an access is listed, which tells a bulk copy that writes from one that reads.
[[nodiscard]] std::string listed_op(const code::MachineAccess& site);

[[nodiscard]] bool is_bulk(const code::MachineAccess& site);

// Sets what one of its instructions tells of the access. Without `copy`, which only PTX gives, it takes no policy.
void describe_bulk_access(KernelAccess& access, const code::MachineAccess& site, const code::BulkCopy* copy);

}  // namespace cacheprobe::experiment
