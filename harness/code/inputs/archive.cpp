#include "code/inputs/archive.h"

#include <fstream>

#include "core/support/decimal.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

constexpr std::string_view archive_magic = "!<arch>\n";
constexpr std::string_view thin_archive_magic = "!<thin>\n";
constexpr std::size_t most_member_bytes = std::size_t{1} << 30U;

// A short name ends with a slash. A long one is a slash and its offset in the archive's table of names.
std::string member_name(const std::string& field, const std::string& long_names) {
  if (!field.starts_with('/')) return field.substr(0, field.find('/'));
  const std::size_t start = std::min(leading_integer<std::size_t>(field.substr(1)).value_or(0), long_names.size());
  return long_names.substr(start, long_names.find("/\n", start) - start);
}

}  // namespace

bool is_archive(std::string_view first_bytes) {
  return first_bytes.starts_with(archive_magic) || first_bytes.starts_with(thin_archive_magic);
}

void for_each_member(const std::filesystem::path& archive, const std::string& label, const MemberVisitor& visit) {
  std::ifstream stream(archive, std::ios::binary);
  std::uint64_t left = std::filesystem::file_size(archive);
  const auto take = [&](std::uint64_t count) {
    if (count > most_member_bytes)
      throw InputError({label}, formatted("the limit for a member of an archive is {}", bytes_text(most_member_bytes)));
    std::string bytes(static_cast<std::size_t>(std::min(count, left)), '\0');
    if (count > left || !stream.read(bytes.data(), static_cast<std::streamsize>(count)))
      throw InputError({label}, "the archive is cut short");
    left -= count;
    return bytes;
  };

  // A thin archive has only the paths of its members.
  const bool is_thin = take(archive_magic.size()) == thin_archive_magic;
  std::string long_names;
  while (left > 0) {
    // A header has a name of 16 characters, at 48 a size of 10, and two that end it.
    const std::string header = take(60);
    if (!header.ends_with("`\n")) throw InputError({label}, "the archive is damaged");
    const std::string field(trimmed(header.substr(0, 16)));
    const bool is_table = field == "/" || field == "//" || field == "/SYM64/";
    if (is_thin && !is_table) {
      const std::string name = member_name(field, long_names);
      visit(name, read_file(std::filesystem::canonical(archive).parent_path() / name, most_member_bytes));
      continue;
    }
    std::string content = take(leading_integer<std::uint64_t>(trimmed(header.substr(48, 10))).value_or(0));
    if (content.size() % 2 != 0 && left > 0) take(1);
    if (!is_table) visit(member_name(field, long_names), content);
    if (field == "//") long_names = std::move(content);
  }
}

}  // namespace cacheprobe::code
