// Apart from the parser, because clang-tidy follows each call from main(), which through CLI11 takes a minute.
#include <csignal>
#include <cstdlib>

#include "app/cli/message.h"
#include "app/cli/parser.h"
#include "core/support/error.h"
#include "run/programs/trial.h"

int main(int argc, char** argv) {
  using namespace cacheprobe;
  using namespace cacheprobe::app;
  // All our work is in one stream. The driver's seven other queues would cost 0.1 s and 50 MB.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
  // A write past `ulimit -f` then fails as one to a full disk does, and its partial file is removed.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    if (argc > 1 && argv[1] == run::trial_option) return run::trial_main({argv + 2, argv + argc});
    return run_program(argc, argv);
  } catch (const InputError& error) {
    print_message(error.what());
    return exit_usage;
  } catch (const Unavailable& error) {
    print_message(error.what());
    return exit_unavailable;
  } catch (const std::exception& error) {
    print_message(error.what());
    return exit_failed;
  }
}
