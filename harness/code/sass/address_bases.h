#pragma once

#include "code/common/address_base.h"
#include "code/sass/listing.h"
#include "cuda/cubin.h"

namespace cacheprobe::code {

// Follows pointers from the constant banks through the registers and the stack. The result goes by the index of each
// instruction that has a 64-bit address. `name` is the function's in the cubin.
[[nodiscard]] std::map<std::size_t, AddressBase> sass_address_bases(const SassFunction& function,
                                                                    const cuda::CubinFacts& cubin,
                                                                    const std::string& name);

}  // namespace cacheprobe::code
