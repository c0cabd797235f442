#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/result/self_test.h"
#include "cuda/gpu.h"
#include "experiment/config/config.h"

// The shipped configs whose expectations are known answers, which `selftest` runs.
namespace cacheprobe::run {

// The list of them, within the folder of the shipped configs. Its first lines say how it is written.
constexpr const char* known_answers_list = "selftest/list.txt";

// The files of those that are for this GPU. Throws InputError for a list that cannot be read.
[[nodiscard]] std::vector<std::string> known_answer_files(const std::filesystem::path& shipped, const Target& target);

// Whether a bundle's configs are the known answers. A self-test of any others would pass and show nothing.
[[nodiscard]] bool are_known_answers(const std::vector<experiment::Config>& configs);

[[nodiscard]] SelfTest describe_machine(const cuda::Gpu& gpu);

}  // namespace cacheprobe::run
