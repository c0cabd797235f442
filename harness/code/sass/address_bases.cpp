#include "code/sass/address_bases.h"

#include <utility>

#include "code/sass/branches.h"
#include "code/sass/decoder.h"
#include "core/support/decimal.h"
#include "core/support/memo.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

// Only the upper word of an address is followed. A 32-bit index never reaches that word but through a carry or a
// product, so what is added into it is a pointer, or else a 64-bit offset in bytes.
using BaseId = AddressBases::Id;

// Something that an instruction reads: a register or a word of the stack, or else a constant.
struct BaseSource {
  std::optional<Register> from = {};
  BaseId constant = AddressBases::number;
};

struct BaseWrite {
  enum class Rule { sum, either, load };

  Register target = 0;
  Rule rule = Rule::sum;
  std::vector<BaseSource> sources = {};
  std::string place = {};  // For a load: where it reads, from its address's base.
};

struct BaseEffect {
  std::vector<BaseWrite> writes;
  std::vector<BaseSource> address;  // The terms that are added up to its address.
};

// `[R2.64+0x10]`, with or without a descriptor before it, gives "R2.64" and "0x10".
std::vector<std::string> address_terms(std::string_view operand) {
  const std::size_t open = operand.rfind('[');
  return split(operand.substr(open + 1, operand.rfind(']') - open - 1), '+');
}

// Reads what each instruction does to the bases in the registers.
class BaseEffectReader {
 public:
  BaseEffectReader(const cuda::CubinFacts& cubin, const cuda::ParameterLayout& parameters, AddressBases& bases)
      : cubin_(cubin), parameters_(parameters), bases_(bases) {}

  // The words of the stack are numbered after the registers.
  [[nodiscard]] std::size_t places() const { return register_count + stack_.size(); }

  BaseEffect effect_of(const Instruction& instruction) {
    BaseEffect effect;
    const bool has_64_bit_address = contains(instruction.modifiers, "E") || instruction.opcode.starts_with("UBLK");
    if (const std::string_view address = has_64_bit_address ? address_operand(instruction) : ""; !address.empty()) {
      for (const std::string& term : address_terms(address)) {
        if (!term.ends_with(".U32")) effect.address.push_back(source_of(term, 1));
      }
    }
    if (instruction.opcode == "STL") add_spill(instruction, effect);
    if (instruction.opcode == "CALL" && is_call(instruction) && !instruction.mnemonic.starts_with("CALL.REL")) {
      constexpr Register upper_word_of_result = 5;
      effect.writes.push_back({.target = upper_word_of_result, .sources = {{.constant = AddressBases::unknown}}});
    }

    std::vector<std::string> values = instruction.operands;
    std::erase_if(values, [](const std::string& operand) { return is_predicate(bare_operand(operand)); });
    std::size_t word = 0;
    for (const Write& write : writes_of(instruction)) {
      if (write.target >= register_count) continue;
      BaseWrite& added = effect.writes.emplace_back(BaseWrite{.target = write.target});
      if (write.target >= first_predicate || values.size() < 2) continue;
      describe(added, instruction, values, word++, effect.address);
    }
    return effect;
  }

 private:
  // `values` are the operands but for predicates, the destination first. `word` counts within a wide destination.
  void describe(BaseWrite& write, const Instruction& instruction, const std::vector<std::string>& values,
                std::size_t word, const std::vector<BaseSource>& address) {
    static const std::set<std::string_view> copies{"MOV", "MOV32I", "R2UR", "SHFL", "LDC", "LDCU"};
    static const std::set<std::string_view> sums{"IADD", "IADD3", "IADD32I", "VIADD", "LOP", "LOP3", "LOP32I"};
    static const std::set<std::string_view> choices{"SEL", "FSEL", "IMNMX", "VIMNMX"};
    static const std::set<std::string_view> loads{"LD", "LDG", "LDS", "LDL", "ATOM", "ATOMG", "ATOMS"};
    const std::string_view name =
        std::string_view(instruction.opcode).substr(instruction.opcode.starts_with('U') ? 1 : 0);
    const auto take = [&](std::size_t index, std::size_t part) {
      if (index < values.size()) write.sources.push_back(source_of(values[index], part));
    };
    if (copies.contains(name)) {
      take(1, word);
    } else if (sums.contains(name) || choices.contains(name)) {
      if (choices.contains(name)) write.rule = BaseWrite::Rule::either;
      for (std::size_t i = 1; i < values.size(); ++i) take(i, word);
    } else if (name == "LEA") {
      take(2, word);  // The other operands are shifted.
    } else if (name == "IMAD") {
      take(3, contains(instruction.modifiers, "HI") ? 1 : word);
      if (values.size() > 2 && values[2] == "0x1" && word == 0) take(1, 0);
    } else if (values[1].starts_with("SR_") && values[1].ends_with("WINHI")) {
      write.sources = {{.constant = AddressBases::unknown}};  // Shared or local memory, as a generic address.
    } else if (const auto slot = name == "LDL" ? stack_word(values.back(), word) : std::nullopt) {
      write.sources = {{.from = slot}};
    } else if (loads.contains(name)) {
      write.rule = BaseWrite::Rule::load;
      write.sources = address;
      write.place = std::to_string(offset_in(values.back()) + 4 * static_cast<long long>(word));
    }
  }

  void add_spill(const Instruction& store, BaseEffect& effect) {
    const auto words = static_cast<std::size_t>(std::max(memory_access(store).value().bytes / 4, 1));
    for (std::size_t word = 0; word < words && store.operands.size() == 2; ++word) {
      if (const std::optional<Register> slot = stack_word(store.operands[0], word))
        effect.writes.push_back({.target = *slot, .sources = {source_of(store.operands[1], word)}});
    }
  }

  static long long offset_in(const std::string& address) {
    constexpr long long span = 1LL << 24U;  // No instruction has room for more.
    return leading_integer<long long>(address_terms(address).back()).value_or(0) % span;
  }

  // R1 is the stack pointer.
  std::optional<Register> stack_word(const std::string& address, std::size_t word) {
    if (address != "[R1]" && !address.starts_with("[R1+0x")) return std::nullopt;
    const long long offset = offset_in(address) + 4 * static_cast<long long>(word);
    return stack_.emplace(offset, places()).first->second;
  }

  // A value that is negated is an offset.
  BaseSource source_of(const std::string& operand, std::size_t word) {
    constexpr std::string_view upper_half = "32@hi(";
    if (operand.starts_with(upper_half))
      return {.constant = bases_.variable(operand.substr(upper_half.size(), operand.find(')') - upper_half.size()))};
    if (operand.starts_with("c[")) return {.constant = constant_of(operand, word)};
    const std::optional<Register> name = parse_register(operand.substr(0, operand.find('.')));
    return name && *name < first_predicate ? BaseSource{.from = *name + word} : BaseSource();
  }

  BaseId constant_of(const std::string& operand, std::size_t word) {
    const auto offset = static_cast<std::size_t>(offset_in(operand)) + 4 * word;
    const bool is_indexed = parse_register(address_terms(operand).front()).has_value();
    const bool in_bank_0 = operand.starts_with("c[0x0]");
    if (in_bank_0 && offset == grid_workspace_word()) return bases_.library_data();
    if (in_bank_0 && !is_indexed && !parameters_.offsets.empty() && offset >= parameters_.start)
      return parameter_word(offset - parameters_.start);
    if (operand.starts_with("c[0x4]") && !is_indexed && cubin_.addresses.contains(offset - 4))
      return bases_.variable(cubin_.addresses.at(offset - 4));
    return bases_.loaded(AddressBases::number, formatted("{}{}", operand.substr(0, operand.find(']')), offset));
  }

  BaseId parameter_word(std::size_t offset) {
    const std::vector<std::size_t>& offsets = parameters_.offsets;
    const auto after = std::upper_bound(offsets.begin(), offsets.end(), offset);
    const bool is_upper_word = offset % 8 == 4 && after != offsets.begin() && *(after - 1) + 4 <= offset;
    if (!is_upper_word) return AddressBases::number;
    return bases_.parameter(static_cast<std::size_t>(after - 1 - offsets.begin()), offset - 4 - *(after - 1));
  }

  // Where %envreg1 lies in bank 0. It is the upper word of the address of the barrier that a grid's sync() uses.
  [[nodiscard]] std::size_t grid_workspace_word() const {
    return cubin_.arch >= 100 ? 0x254 : (cubin_.arch >= 90 ? 0x44 : 0x8c);
  }

  const cuda::CubinFacts& cubin_;
  const cuda::ParameterLayout& parameters_;
  AddressBases& bases_;
  std::map<long long, Register> stack_;
};

// Runs one basic block over the bases in the registers.
class BaseTracer {
 public:
  BaseTracer(std::vector<BaseId> entry, AddressBases& bases) : held(std::move(entry)), bases_(bases) {}

  std::vector<BaseId> held;

  BaseId combined(const std::vector<BaseSource>& sources, BaseWrite::Rule rule, const Instruction& reader) {
    BaseId result = AddressBases::number;
    for (const BaseSource& source : sources) {
      const BaseId base = read(source, reader);
      result = rule == BaseWrite::Rule::either ? bases_.either(result, base) : bases_.sum(result, base);
    }
    return result;
  }

  void execute(const Instruction& instruction, const std::vector<BaseWrite>& writes) {
    std::vector<BaseId> results;
    results.reserve(writes.size());
    for (const BaseWrite& write : writes) {
      const BaseId base = combined(write.sources, write.rule, instruction);
      results.push_back(write.rule == BaseWrite::Rule::load ? bases_.loaded(base, write.place) : base);
    }
    for (std::size_t i = 0; i < writes.size(); ++i) assign(writes[i].target, results[i], instruction);
    for (const BaseWrite& write : writes) {
      if (write.target < first_predicate) continue;
      std::erase_if(predicated_, [&](const auto& entry) { return entry.second.predicate == write.target; });
    }
  }

 private:
  // A predicated write may not happen, but an instruction under the same predicate is sure to see it.
  struct PredicatedBase {
    std::optional<Register> predicate;
    bool negated = false;
    BaseId base = AddressBases::number;
  };

  [[nodiscard]] const PredicatedBase* written_under(Register name, const Instruction& instruction, bool negated) const {
    const PredicatedBase* write = instruction.guard.empty() ? nullptr : find_mapped(predicated_, name);
    if (write == nullptr) return nullptr;
    return write->predicate == parse_register(instruction.guard) && write->negated == negated ? write : nullptr;
  }

  [[nodiscard]] BaseId read(const BaseSource& source, const Instruction& reader) const {
    if (!source.from) return source.constant;
    const PredicatedBase* write = written_under(*source.from, reader, reader.guard_negated);
    return write != nullptr ? write->base : held.at(*source.from);
  }

  void assign(Register target, BaseId base, const Instruction& instruction) {
    if (instruction.guard.empty()) {
      held.at(target) = base;
      predicated_.erase(target);
      return;
    }
    const PredicatedBase* opposite = written_under(target, instruction, !instruction.guard_negated);
    held.at(target) = bases_.either(opposite != nullptr ? opposite->base : held.at(target), base);
    predicated_[target] = {
        .predicate = parse_register(instruction.guard), .negated = instruction.guard_negated, .base = base};
  }

  AddressBases& bases_;
  std::map<Register, PredicatedBase> predicated_;
};

// The places that a subroutine, or any that it calls, may write.
std::set<Register> places_written(const ControlFlow& flow, std::size_t entry, const std::vector<BaseEffect>& effects) {
  std::set<Register> places;
  for (const std::size_t b : postorder(flow.with_calls(), entry)) {
    for (std::size_t i = flow.blocks[b].begin; i < flow.blocks[b].end; ++i) {
      for (const BaseWrite& write : effects[i].writes) places.insert(write.target);
    }
  }
  return places;
}

// Returns whether `into` has changed.
bool merge_bases(std::vector<BaseId>& into, const std::vector<BaseId>& from, AddressBases& bases) {
  bool changed = false;
  for (std::size_t i = 0; i < into.size(); ++i) {
    const BaseId merged = into[i] == from[i] ? into[i] : bases.either(into[i], from[i]);
    changed = std::exchange(into[i], merged) != merged || changed;
  }
  return changed;
}

}  // namespace

std::map<std::size_t, AddressBase> sass_address_bases(const SassFunction& function, const cuda::CubinFacts& cubin,
                                                      const std::string& name) {
  const ControlFlow& flow = function.flow;
  const cuda::ParameterLayout parameters =
      cubin.parameters.contains(name) ? cubin.parameters.at(name) : cuda::ParameterLayout();
  AddressBases bases(name, parameters.offsets.size());
  BaseEffectReader reader(cubin, parameters, bases);
  std::vector<BaseEffect> effects;
  effects.reserve(function.code.size());
  for (const Instruction& instruction : function.code) effects.push_back(reader.effect_of(instruction));

  std::map<std::size_t, AddressBase> found;
  std::map<std::size_t, std::set<Register>> written;  // By subroutine.
  bool found_a_pointer = false;
  const auto visit = [&](std::size_t b, const std::vector<BaseId>& entry, const auto& pass_on) {
    BaseTracer tracer(entry, bases);
    for (std::size_t i = flow.blocks[b].begin; i < flow.blocks[b].end; ++i) {
      if (function.code[i].never_executes()) continue;
      if (!effects[i].address.empty()) {
        const BaseId base = tracer.combined(effects[i].address, BaseWrite::Rule::sum, function.code[i]);
        found[i] = bases.at(base);
        found_a_pointer |= bases.note_pointer(base);
      }
      tracer.execute(function.code[i], effects[i].writes);
    }
    pass_on(flow.callees[b], tracer.held);
    // The return from a subroutine is no edge of the graph. So after a call, what it may have written is not known.
    for (const std::size_t callee : flow.callees[b]) {
      for (const Register place : remembered(written, callee, [&] { return places_written(flow, callee, effects); }))
        tracer.held[place] = AddressBases::unknown;
    }
    pass_on(flow.successors[b], tracer.held);
  };
  const auto merge = [&](auto& into, const auto& from) { return merge_bases(into, from, bases); };
  const std::vector<BaseId> at_entry(reader.places(),
                                     function.is_kernel ? AddressBases::number : AddressBases::unknown);
  solve_forward(flow, at_entry, merge, visit);
  // Knowing that a parameter is a pointer can settle sums that the first pass had already gone by.
  if (found_a_pointer) solve_forward(flow, at_entry, merge, visit);
  return found;
}

}  // namespace cacheprobe::code
