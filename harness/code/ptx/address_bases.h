#pragma once

#include "code/common/address_base.h"
#include "code/ptx/module.h"

namespace cacheprobe::code {

// The base of each instruction that has an address.
using PtxBases = std::map<InstructionId, AddressBase>;

// Follows pointers through a function's PTX, which also has the accesses that ptxas deleted.
[[nodiscard]] PtxBases ptx_address_bases(const PtxModule& module, const std::string& name);

}  // namespace cacheprobe::code
