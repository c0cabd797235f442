#pragma once

#include "code/ptx/module.h"
#include "code/sass/address_base.h"

namespace cacheprobe::code {

// Follows pointers through a function's PTX, which also has the accesses that ptxas deleted. The result goes by the
// number of each instruction that has an address.
[[nodiscard]] std::map<std::size_t, AddressBase> ptx_address_bases(const PtxModule& module, const std::string& name);

}  // namespace cacheprobe::code
