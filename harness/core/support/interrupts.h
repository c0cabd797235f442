#pragma once

#include <array>
#include <csignal>

namespace cacheprobe::inline core {

// While one of these lives, Ctrl-C, a request to terminate and a hang-up are counted and do not end the process. The
// third does.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;

  [[nodiscard]] static int count();
  // Ends the process as the last of those signals would have.
  [[noreturn]] static void obey();

 private:
  std::array<struct sigaction, 3> before_{};
};

}  // namespace cacheprobe::inline core
