#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::code {

// Takes little-endian values off some bytes. Past their end it gives zeros, so a damaged file is never read beyond.
struct ByteReader {
  std::string_view rest;

  std::string_view bytes(std::uint64_t count);
  std::uint64_t number(std::size_t size);
  std::string_view text();  // It ends with a NUL.
  std::uint64_t leb128(bool is_signed = false);
  [[nodiscard]] ByteReader from(std::uint64_t offset) const;
};

// The sections, symbols and relocations of a 64-bit cubin. It points into the cubin's bytes.
class ElfFile {
 public:
  struct Symbol {
    std::string_view name;
    unsigned type = 0;   // STT_OBJECT, STT_FUNC and so on.
    unsigned other = 0;  // NVIDIA's flags.
    std::size_t section = 0;
    std::uint64_t value = 0;
    std::uint64_t size = 0;
  };

  struct Section {
    std::string_view name;
    std::string_view content;
    std::uint64_t size = 0;                                 // Shared memory has one, and no content in the file.
    std::map<std::uint64_t, std::size_t> relocations = {};  // By offset, the symbol whose address goes there.
  };

  // Any other file has no sections.
  explicit ElfFile(std::string_view bytes);

  // An empty one if there is none of that name.
  [[nodiscard]] const Section& section(std::string_view name) const;
  // The index of a kernel's symbol; 0 if there is no such kernel.
  [[nodiscard]] std::size_t kernel(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> kernels() const;
  [[nodiscard]] std::string_view code_of(std::string_view kernel_name) const;

  // The options that ptxas was given, where a newer cubin notes them.
  [[nodiscard]] std::string assembler_options() const;
  // The architecture that its PTX was for; 0 if it does not say.
  [[nodiscard]] int ptx_arch() const { return ptx_arch_; }

  std::vector<Section> sections;
  std::vector<Symbol> symbols;  // Each one's section is among the above.

 private:
  int ptx_arch_ = 0;
};

}  // namespace cacheprobe::code
