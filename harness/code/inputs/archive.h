#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace cacheprobe::code {

[[nodiscard]] bool is_archive(std::string_view first_bytes);

using MemberVisitor = std::function<void(const std::string& name, const std::string& content)>;

// Visits each member of an archive of `ar`, be it thin or not. Throws InputError, which names the archive as `label`,
// if it is damaged, and std::system_error if a member cannot be read.
void for_each_member(const std::filesystem::path& archive, const std::string& label, const MemberVisitor& visit);

}  // namespace cacheprobe::code
