#include "core/support/interrupts.h"

#include <atomic>
#include <cstdlib>

namespace cacheprobe::inline core {
namespace {

constexpr std::array interrupt_signals{SIGINT, SIGTERM, SIGHUP};
std::atomic<int> interrupts_seen = 0;
std::atomic<int> last_interrupt = SIGINT;

void note_interrupt(int number) {
  last_interrupt = number;
  if (++interrupts_seen > 2) Interrupts::obey();
}

}  // namespace

Interrupts::Interrupts() {
  struct sigaction action {};
  action.sa_handler = note_interrupt;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < before_.size(); ++i) {
    sigaction(interrupt_signals.at(i), nullptr, &before_.at(i));
    if (before_.at(i).sa_handler != SIG_IGN) sigaction(interrupt_signals.at(i), &action, nullptr);
  }
}

Interrupts::~Interrupts() {
  for (std::size_t i = 0; i < before_.size(); ++i) sigaction(interrupt_signals.at(i), &before_.at(i), nullptr);
}

int Interrupts::count() { return interrupts_seen; }

void Interrupts::obey() {
  static_cast<void>(std::signal(last_interrupt, SIG_DFL));
  static_cast<void>(std::raise(last_interrupt));
  std::_Exit(128 + last_interrupt);
}

}  // namespace cacheprobe::inline core
