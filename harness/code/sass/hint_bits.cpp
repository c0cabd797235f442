#include "code/sass/hint_bits.h"

#include <algorithm>
#include <array>

#include "core/support/files.h"
#include "core/support/parallel.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

struct HintField {
  unsigned first_bit;
  unsigned mask;
  bool is_of_stores_too;
  std::array<std::string_view, 6> modifiers;  // By the field's value. The first empty one stands for none.
};

constexpr std::array hint_fields{HintField{84, 0b111, true, {"EF", "", "EL", "LU", "EU", "NA"}},
                                 HintField{68, 0b11, false, {"", "LTC64B", "LTC128B", "LTC256B"}}};

bool is_hint_modifier(const std::string& word) {
  return std::ranges::any_of(hint_fields, [&](const HintField& field) { return contains(field.modifiers, word); });
}

std::set<std::string> hint_modifiers_in(const auto& modifiers) {
  std::set<std::string> hints(modifiers.begin(), modifiers.end());
  std::erase_if(hints, [](const std::string& word) { return !is_hint_modifier(word); });
  return hints;
}

auto without_hint_modifiers(auto modifiers) {
  std::erase_if(modifiers, is_hint_modifier);
  return modifiers;
}

std::size_t place_in_cubin(const KernelCubin& cubin, std::size_t index) {
  return static_cast<std::size_t>(cubin.kernel().code_offset) + index * instruction_bytes;
}

// Neither field crosses a byte.
std::string with_hint_bits(std::string encoding, const SassForm& form) {
  for (const HintField& field : hint_fields) {
    if (form.opcode == "STG" && !field.is_of_stores_too) continue;
    const auto is_wanted = [&](std::string_view word) { return form.modifiers.contains(std::string(word)); };
    const auto* found = std::ranges::find_if(field.modifiers, is_wanted);
    if (found == field.modifiers.end()) found = std::ranges::find(field.modifiers, "");
    const auto value = static_cast<unsigned>(found - field.modifiers.begin());
    const unsigned shift = field.first_bit % 8;
    char& byte = encoding.at(field.first_bit / 8);
    byte = static_cast<char>((static_cast<unsigned char>(byte) & ~(field.mask << shift)) | value << shift);
  }
  return encoding;
}

// Gives each encoding its instruction. Returns why it could not, or nothing.
std::string disassemble_alone(std::map<std::string, Instruction>& by_encoding, int arch) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "instructions.bin";
  std::string bytes;
  for (const auto& entry : by_encoding) bytes += entry.first;
  replace_file(file, bytes);
  const ProcessResult listing =
      cuda::ToolkitProgram::nvdisasm().run({"--binary", formatted("SM{}", arch), "--no-dataflow", file});
  const std::vector<Instruction> code = parse_listing(".section .text.all,\n" + listing.output).at("all").code;
  if (listing.exit_code != 0 || code.size() != by_encoding.size())
    return formatted("nvdisasm cannot read the patched instructions: {}", trimmed(listing.errors));
  auto next = code.begin();
  for (auto& entry : by_encoding) entry.second = *next++;
  return "";
}

// nvdisasm prints neither the schedule nor all that the file holds, so every other bit is compared here.
bool differs_beyond_hint_bits(const KernelCubin& original, const PatchedCubin& patched) {
  const std::string_view before = *original.bytes;
  const std::string_view after = patched.bytes;
  if (before.size() != after.size()) return true;
  std::size_t compared = 0;
  for (const auto& [index, form] : patched.patches) {
    const std::size_t at = place_in_cubin(original, index);
    if (before.substr(compared, at - compared) != after.substr(compared, at - compared)) return true;
    if (with_hint_bits(std::string(before.substr(at, instruction_bytes)), form) !=
        with_hint_bits(std::string(after.substr(at, instruction_bytes)), form))
      return true;
    compared = at + instruction_bytes;
  }
  return before.substr(compared) != after.substr(compared);
}

// `listed` is the original as the kernel's listing has it, and `before` as it reads alone.
bool is_patched_to(const SassForm& form, const Instruction& listed, const Instruction& before,
                   const Instruction& after) {
  const auto all_but_hints = [](const Instruction& each) {
    return std::tuple(each.guard, each.guard_negated, each.opcode, without_hint_modifiers(each.modifiers),
                      each.operands);
  };
  return before.mnemonic == listed.mnemonic && all_but_hints(after) == all_but_hints(before) &&
         after.opcode == form.opcode && hint_modifiers_in(after.modifiers) == hint_modifiers_in(form.modifiers);
}

}  // namespace

bool can_patch(const SassForm& own, const SassForm& wanted) {
  return (own.opcode == "LDG" || own.opcode == "STG") && wanted.opcode == own.opcode && wanted.hint == own.hint &&
         wanted.beside == own.beside &&
         without_hint_modifiers(wanted.modifiers) == without_hint_modifiers(own.modifiers);
}

PatchedCubin patched_cubin(const KernelCubin& original, HintPatches patches) {
  PatchedCubin patched{.patches = std::move(patches), .bytes = *original.bytes};
  for (const auto& [index, form] : patched.patches) {
    const std::size_t at = place_in_cubin(original, index);
    patched.bytes.replace(at, instruction_bytes, with_hint_bits(patched.bytes.substr(at, instruction_bytes), form));
  }
  return patched;
}

void check_patches(const KernelCubin& original, std::vector<PatchedCubin>& all) {
  parallel_for(all.size(), [&](std::size_t i) {
    if (differs_beyond_hint_bits(original, all[i])) all[i].fault = "more than the hints of its accesses has changed";
  });
  const auto encoding_in = [&](const std::string& bytes, std::size_t index) {
    return bytes.substr(place_in_cubin(original, index), instruction_bytes);
  };
  std::map<std::string, Instruction> read;
  for (const PatchedCubin& patched : all) {
    if (!patched.fault.empty()) continue;
    for (const auto& patch : patched.patches) {
      read.try_emplace(encoding_in(*original.bytes, patch.first));
      read.try_emplace(encoding_in(patched.bytes, patch.first));
    }
  }
  const std::string unread = read.empty() ? "" : disassemble_alone(read, original.facts.arch);
  for (PatchedCubin& patched : all) {
    for (const auto& [index, form] : patched.patches) {
      if (patched.fault.empty()) patched.fault = unread;
      if (!patched.fault.empty()) break;
      const Instruction& listed = original.function.code.at(index);
      const Instruction& after = patched.instructions[index] = read.at(encoding_in(patched.bytes, index));
      if (is_patched_to(form, listed, read.at(encoding_in(*original.bytes, index)), after)) continue;
      patched.fault = formatted("the {} at {:#06x} was to become {}, and nvdisasm reads {} {}", listed.mnemonic,
                                index * instruction_bytes, form.text(), after.mnemonic, joined(after.operands, ", "));
    }
  }
}

}  // namespace cacheprobe::code
