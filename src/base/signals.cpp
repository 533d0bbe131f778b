#include "base/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace tessera {
namespace {

// The list only grows, so a signal handler can walk it without a lock.
struct Unfinished {
  std::string path;
  Unfinished* next;
};
std::atomic<Unfinished*> unfinished{nullptr};

constexpr int kLeaving = -1;
std::atomic<int> deferrals{0};  // the living DeferSignals, or kLeaving
std::atomic<int> waiting_signal{0};

void leave_unless_deferred(int number) {
  waiting_signal = number;
  if (int none = 0; !deferrals.compare_exchange_strong(none, kLeaving)) return;
  discard_unfinished_outputs();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void catch_signal(int number) {
  struct sigaction action {};
  if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = leave_unless_deferred;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void clean_up_on_signals() {
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGSTKFLT, SIGXCPU,
                           SIGVTALRM, SIGPROF, SIGIO, SIGPWR}) {
    catch_signal(number);
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) catch_signal(number);
}

void discard_on_signal(const std::string& path) {
  auto* file = new Unfinished{path, unfinished};
  while (!unfinished.compare_exchange_weak(file->next, file)) continue;
}

void discard_unfinished_outputs() noexcept {
  for (const Unfinished* file = unfinished; file != nullptr; file = file->next) unlink(file->path.c_str());
}

DeferSignals::DeferSignals() {
  int count = deferrals;
  do {
    while (count == kLeaving) pause();  // Another thread is ending the process.
  } while (!deferrals.compare_exchange_weak(count, count + 1));
}

DeferSignals::~DeferSignals() {
  if (--deferrals == 0 && waiting_signal != 0) leave_unless_deferred(waiting_signal);
}

}  // namespace tessera
