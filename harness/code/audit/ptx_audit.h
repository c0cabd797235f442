#pragma once

#include "code/ptx/module.h"
#include "code/sass/machine_access.h"

namespace cacheprobe::code {

// Holds a function's SASS to its PTX. It must have been assembled with LineTable::instruction_ids. Each access gets its
// PTX, its place in the source and a verdict, which for plain C++ is `ok`. One with no instruction is added, with a
// count of 0.
void audit_against_ptx(std::vector<MachineAccess>& found, const SassFunction& function, const std::string& name,
                       const PtxModule& module, int arch);

}  // namespace cacheprobe::code
