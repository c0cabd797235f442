#include "core/result/signature.h"

#include <algorithm>

#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

// The text with all that is inside brackets turned to dots, so that a search finds only what is outside them.
std::string outside_brackets(std::string text) {
  int depth = 0;
  for (char& c : text) {
    if (c == ')' || c == '>' || c == '}') depth = std::max(0, depth - 1);
    const bool is_inside = depth > 0;
    if (c == '(' || c == '<' || c == '{') ++depth;
    if (is_inside) c = '.';
  }
  return text;
}

std::vector<std::string> types_in_list(const std::string& list) {
  const std::string outside = outside_brackets(list);
  std::vector<std::string> types;
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(outside.find(',', start), list.size());
    types.emplace_back(trimmed(list.substr(start, end - start)));
    start = end + 1;
  }
  return types;
}

}  // namespace

Signature parse_signature(const std::string& name) {
  Signature signature{.function = "", .instance = name, .parameters = {}};
  if (const std::size_t open = outside_brackets(name).rfind('('); open != std::string::npos && name.ends_with(')')) {
    signature.instance = name.substr(0, open);
    signature.parameters = types_in_list(name.substr(open + 1, name.size() - open - 2));
  }
  // Only a template's name has its return type.
  const std::string outside = outside_brackets(signature.instance);
  const std::size_t end = outside.ends_with('>') ? std::min(outside.rfind('<'), outside.size()) : outside.size();
  const std::size_t start = outside.rfind(' ', end) + 1;
  signature.function = signature.instance.substr(start, end - start);
  return signature;
}

Signature signature_of(const Params& params) {
  const auto* name = std::get_if<std::string>(find_param(params, "kernel"));
  return name != nullptr ? parse_signature(*name) : Signature();
}

}  // namespace cacheprobe::inline core
