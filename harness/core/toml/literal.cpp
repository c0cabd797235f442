#include "core/toml/literal.h"

#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {

Literal checked_literal(std::string_view text, const Location& where) {
  if (text.size() > most_value_bytes)
    throw InputError(where, formatted("a value can be {} bytes at most", count_text(most_value_bytes)));
  return {std::string(text), where};
}

}  // namespace cacheprobe::inline core
