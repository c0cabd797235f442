#pragma once

#include <string>
#include <vector>

#include "core/result/program.h"
#include "core/result/signature.h"
#include "results/report/screen.h"

namespace cacheprobe::results {

// A library's template can have a name of a thousand characters. One that is too long loses its namespaces first.
[[nodiscard]] std::string short_kernel_name(const Signature& signature, std::size_t longest = 80);

// A table of the kernels, which come with the longest first, and their sum. Unless the screen is verbose, the short
// ones that have no note share a row.
[[nodiscard]] std::string program_kernels_text(const std::vector<ProgramKernel>& kernels, const Screen& screen);

}  // namespace cacheprobe::results
