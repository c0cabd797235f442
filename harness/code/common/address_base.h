#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cacheprobe::code {

// The pointer that an address was made from by adding to it.
struct AddressBase {
  std::string argument = {};  // "arg2", "arg0+16" or "&table". Empty if the pointer was loaded, or is not known.
  std::string array = {};     // The same for two addresses in one array. Empty if that is not known.
  bool library = false;       // It points to data of the compiler's library or of the driver.
};

// The bases that the registers of one function can hold, and how instructions combine them. Neither PTX nor SASS tells
// a pointer from a 64-bit offset, so of two addends the base is the one that is more surely a pointer.
class AddressBases {
 public:
  using Id = std::uint32_t;
  static constexpr Id number = 0;   // No pointer went into it.
  static constexpr Id unknown = 1;  // It may be any pointer.

  // The types of the parameters come from `function`, if that name is mangled.
  AddressBases(const std::string& function, std::size_t parameter_count);

  // The 64 bits at a byte offset within a parameter.
  [[nodiscard]] Id parameter(std::size_t index, std::size_t offset);
  // The address of a variable in global memory.
  [[nodiscard]] Id variable(const std::string& symbol);
  [[nodiscard]] Id library_data();
  // What memory holds at `place` from `address`.
  [[nodiscard]] Id loaded(Id address, const std::string& place);

  [[nodiscard]] Id sum(Id a, Id b);
  // One or the other, as where two paths meet.
  [[nodiscard]] Id either(Id a, Id b);

  // A parameter of unknown type that serves as an address is a pointer. Returns whether that was not yet known.
  bool note_pointer(Id id);

  [[nodiscard]] const AddressBase& at(Id id) const { return entries_.at(id).base; }

 private:
  // Whether it is a pointer, in rising order.
  enum class Certainty { never, unlikely, perhaps, surely };

  struct Entry {
    Certainty certainty = Certainty::never;
    AddressBase base = {};
  };

  Id id_of(const Entry& entry);
  Id one_of_several(Certainty certainty) { return id_of({.certainty = certainty}); }

  std::vector<Certainty> parameters_;
  std::vector<Entry> entries_;
  std::map<std::string, Id> ids_;
};

}  // namespace cacheprobe::code
