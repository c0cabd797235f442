#include "code/inputs/elf_file.h"

#include <elf.h>

#include <algorithm>

namespace cacheprobe::code {
namespace {

bool is_kernel_symbol(const ElfFile::Symbol& symbol) {
  constexpr unsigned cuda_entry = 0x10;
  return symbol.type == STT_FUNC && (symbol.other & cuda_entry) != 0 && symbol.section != SHN_UNDEF;
}

// What follows the sizes, the type and the owner's name of a section's first note.
ByteReader first_note_in(const ElfFile::Section& section) {
  const std::uint64_t name_bytes = ByteReader{section.content}.number(4);
  return ByteReader{section.content}.from(sizeof(Elf64_Nhdr) + (name_bytes + 3) / 4 * 4);
}

}  // namespace

std::string_view ByteReader::bytes(std::uint64_t count) {
  const std::string_view taken = rest.substr(0, static_cast<std::size_t>(std::min<std::uint64_t>(count, rest.size())));
  rest.remove_prefix(taken.size());
  return taken;
}

std::uint64_t ByteReader::number(std::size_t size) {
  const std::string_view taken = bytes(size);
  std::uint64_t value = 0;
  for (std::size_t i = taken.size(); i-- > 0;) value = value << 8U | static_cast<unsigned char>(taken[i]);
  return value;
}

std::string_view ByteReader::text() {
  const std::string_view taken = bytes(rest.find('\0'));
  bytes(1);
  return taken;
}

std::uint64_t ByteReader::leb128(bool is_signed) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 57; shift += 7) {
    const std::uint64_t byte = number(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return is_signed && byte >= 0x40 ? value | ~std::uint64_t{0} << (shift + 7) : value;
  }
  return value;
}

ByteReader ByteReader::from(std::uint64_t offset) const {
  ByteReader later = *this;
  later.bytes(offset);
  return later;
}

ElfFile::ElfFile(std::string_view bytes) {
  if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof(Elf64_Ehdr) || bytes[EI_CLASS] != ELFCLASS64) return;
  const ByteReader file{bytes};
  const ByteReader table = file.from(file.from(offsetof(Elf64_Ehdr, e_shoff)).number(8));
  const auto field = [&](std::uint64_t i, std::size_t offset, std::size_t size) {
    return table.from(i * sizeof(Elf64_Shdr) + offset).number(size);
  };
  const auto content = [&](std::uint64_t i) {
    return file.from(field(i, offsetof(Elf64_Shdr, sh_offset), 8)).bytes(field(i, offsetof(Elf64_Shdr, sh_size), 8));
  };
  // The first section holds the count of a file with very many.
  std::uint64_t count = file.from(offsetof(Elf64_Ehdr, e_shnum)).number(2);
  if (count == 0) count = field(0, offsetof(Elf64_Shdr, sh_size), 8);
  if (count > table.rest.size() / sizeof(Elf64_Shdr)) return;
  const ByteReader names{content(file.from(offsetof(Elf64_Ehdr, e_shstrndx)).number(2))};
  for (std::uint64_t i = 0; i < count; ++i)
    sections.push_back({names.from(field(i, 0, 4)).text(), content(i), field(i, offsetof(Elf64_Shdr, sh_size), 8)});

  const ByteReader strings{section(".strtab").content};
  const ByteReader large_indices{section(".symtab_shndx").content};
  for (ByteReader rows{section(".symtab").content}; rows.rest.size() >= sizeof(Elf64_Sym);) {
    Symbol symbol{.name = strings.from(rows.number(4)).text(),
                  .type = static_cast<unsigned>(ELF64_ST_TYPE(rows.number(1))),
                  .other = static_cast<unsigned>(rows.number(1))};
    std::uint64_t index = rows.number(2);
    if (index == SHN_XINDEX) index = large_indices.from(4 * symbols.size()).number(4);
    symbol.section = index < count ? static_cast<std::size_t>(index) : SHN_UNDEF;
    symbol.value = rows.number(8);
    symbol.size = rows.number(8);
    symbols.push_back(symbol);
  }
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const std::uint64_t type = field(i, offsetof(Elf64_Shdr, sh_type), 4);
    const std::uint64_t target = field(i, offsetof(Elf64_Shdr, sh_info), 4);
    if ((type != SHT_REL && type != SHT_RELA) || target >= count) continue;
    for (ByteReader rows{sections[i].content}; !rows.rest.empty();) {
      ByteReader row{rows.bytes(type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela))};
      const std::uint64_t offset = row.number(8);
      const auto symbol = static_cast<std::size_t>(ELF64_R_SYM(row.number(8)));
      if (symbol < symbols.size()) sections[static_cast<std::size_t>(target)].relocations[offset] = symbol;
    }
  }
  // Version 8 of the format moved it from the flags to a note.
  ByteReader place =
      bytes[EI_ABIVERSION] >= 8 ? first_note_in(section(".note.nv.cuinfo")) : file.from(offsetof(Elf64_Ehdr, e_flags));
  ptx_arch_ = static_cast<int>(place.from(2).number(1));
}

const ElfFile::Section& ElfFile::section(std::string_view name) const {
  static const Section none{};
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found != sections.end() ? *found : none;
}

std::size_t ElfFile::kernel(std::string_view name) const {
  for (std::size_t i = 1; i < symbols.size(); ++i) {
    if (symbols[i].name == name && is_kernel_symbol(symbols[i])) return i;
  }
  return 0;
}

std::vector<std::string> ElfFile::kernels() const {
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols) {
    if (is_kernel_symbol(symbol)) names.emplace_back(symbol.name);
  }
  return names;
}

std::string_view ElfFile::code_of(std::string_view kernel_name) const {
  const std::size_t symbol = kernel(kernel_name);
  return symbol == 0 ? std::string_view() : sections[symbols[symbol].section].content;
}

// The note has its version, and then where five texts start: a file's name, the tool, its release, its branch and its
// options. Those follow.
std::string ElfFile::assembler_options() const {
  const ByteReader note = first_note_in(section(".note.nv.tkinfo"));
  const auto text = [&](std::uint64_t i) { return note.from(24).from(note.from(4 + 4 * i).number(4)).text(); };
  return std::string(text(1) == "ptxas" ? text(4) : "");
}

}  // namespace cacheprobe::code
