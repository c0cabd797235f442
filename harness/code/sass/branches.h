#pragma once

#include "code/sass/listing.h"

namespace cacheprobe::code {

// A CALL to a local label is no call: for sm_80 to sm_89, ptxas leaves a long loop that way, and never returns.
[[nodiscard]] bool is_call(const Instruction& instruction);

// Whether it branches within its function, directly or not.
[[nodiscard]] bool is_jump(const Instruction& instruction);

// The label or function that it goes to, or several between commas. Empty if the listing names none.
[[nodiscard]] std::string target_name(const Instruction& instruction);

// The labels of the functions that ptxas has put into this one, by the index of their first instructions. It calls
// them $kernel$function, and its own helpers $__internal_0_$helper.
[[nodiscard]] std::map<std::size_t, std::string> subroutines_in(const SassFunction& function);

[[nodiscard]] std::vector<Transfer> transfers_in(const SassFunction& function);

}  // namespace cacheprobe::code
