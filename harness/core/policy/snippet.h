#pragma once

#include <string>
#include <vector>

#include "core/policy/access.h"

namespace cacheprobe::inline core {

// What stands for each of an instruction's operands. An operation takes those that it needs.
struct OperandNames {
  std::string address;
  std::string shared;              // The address in shared memory.
  std::vector<std::string> lanes;  // The elements of the value.
  std::string bytes = {};          // Of a bulk copy. Any other has its type's.
  std::string barrier = {};        // The mbarrier that a bulk copy completes on.
  std::string coordinates = {};    // In a tensor or a texture, which `address` then names.
  std::string addend = {};
};

// What follows ptx_instruction(): "%0, [%1]". A cache hint is the register `policy`.
[[nodiscard]] std::string ptx_operands(const Access& access, const OperandNames& names);

// The driver's name for the policy's prefetch size in a tensor map.
[[nodiscard]] std::string promotion_name(const Policy& policy);

// The access as a CUDA statement to paste. It uses the pointer `p`; the value `v`, with members x, y, z and w if it is
// a vector; and for a cp.async the pointer `s` into shared memory. A comment names any others.
[[nodiscard]] std::string inline_ptx(const Access& access);

}  // namespace cacheprobe::inline core
