#include "code/common/address_base.h"

#include "core/result/signature.h"
#include "core/support/names.h"
#include "core/support/text.h"
#include "cuda/cubin.h"

namespace cacheprobe::code {

AddressBases::AddressBases(const std::string& function, std::size_t parameter_count)
    : parameters_(parameter_count, Certainty::perhaps) {
  one_of_several(Certainty::never);    // It gets the id `number`.
  one_of_several(Certainty::perhaps);  // It gets the id `unknown`.
  constexpr std::array integers{"long", "unsigned long", "long long", "unsigned long long"};
  const std::vector<std::string> types = parse_signature(cuda::demangled(function)).parameters;
  for (std::size_t i = 0; types.size() == parameter_count && i < parameter_count; ++i) {
    if (types[i].ends_with('*') || types[i].ends_with('&')) parameters_[i] = Certainty::surely;
    if (contains(integers, types[i])) parameters_[i] = Certainty::unlikely;
  }
}

AddressBases::Id AddressBases::parameter(std::size_t index, std::size_t offset) {
  const std::string name = offset == 0 ? formatted("arg{}", index) : formatted("arg{}+{}", index, offset);
  return id_of({.certainty = parameters_.at(index), .base = {.argument = name, .array = name}});
}

AddressBases::Id AddressBases::variable(const std::string& symbol) {
  // The tables of the math library, of the device runtime and of cuRAND.
  for (const char* prefix : {"__cudart_", "__cuda_", "__cr_", "__internal_", "precalc_xorwow_", "mrg32k3aM"}) {
    if (symbol.starts_with(prefix)) return library_data();
  }
  // The names that nvcc makes up, as for a string, differ from one build to the next.
  const bool is_made_up = symbol.starts_with('$') || symbol.starts_with("__");
  return id_of({.certainty = Certainty::surely,
                .base = {.argument = is_made_up ? "" : "&" + cuda::demangled(symbol), .array = "&" + symbol}});
}

AddressBases::Id AddressBases::library_data() {
  return id_of({.certainty = Certainty::surely, .base = {.array = "library", .library = true}});
}

// The name leaves out how a loaded pointer was itself reached, so that a walk along a list has an end.
AddressBases::Id AddressBases::loaded(Id address, const std::string& place) {
  return id_of({.certainty = Certainty::perhaps, .base = {.array = formatted("[{} {}]", at(address).argument, place)}});
}

AddressBases::Id AddressBases::sum(Id a, Id b) {
  const Certainty of_a = entries_[a].certainty;
  const Certainty of_b = entries_[b].certainty;
  if (a == b || of_a != of_b) return of_a > of_b ? a : b;
  return one_of_several(of_a);
}

AddressBases::Id AddressBases::either(Id a, Id b) {
  const Certainty of_a = entries_[a].certainty;
  const Certainty of_b = entries_[b].certainty;
  // Beside a pointer, a number is a null pointer, or an offset that has not had its pointer added yet.
  if (a == b || std::min(of_a, of_b) < Certainty::perhaps) return sum(a, b);
  return one_of_several(std::max(of_a, of_b));
}

bool AddressBases::note_pointer(Id id) {
  Entry& entry = entries_.at(id);
  if (entry.certainty != Certainty::perhaps || entry.base.argument.empty()) return false;
  entry.certainty = Certainty::surely;
  return true;
}

AddressBases::Id AddressBases::id_of(const Entry& entry) {
  const std::string key =
      entry.base.array.empty() ? std::to_string(static_cast<int>(entry.certainty)) : entry.base.array;
  const auto [place, is_new] = ids_.emplace(key, static_cast<Id>(entries_.size()));
  if (is_new) entries_.push_back(entry);
  return place->second;
}

}  // namespace cacheprobe::code
