#pragma once

#include <stdexcept>
#include <string>

namespace cacheprobe::inline core {

// Where a value was typed: a line of a file, or a command-line argument (line 0).
struct Location {
  std::string origin;
  int line = 0;

  [[nodiscard]] std::string text() const { return line > 0 ? origin + ":" + std::to_string(line) : origin; }
};

// The user's input is wrong. Exit code 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const Location& where, const std::string& cause) : std::runtime_error(where.text() + ": " + cause) {}
};

// The machine lacks something. Exit code 3, unless the run can make all its checks without it.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cacheprobe::inline core
