// The one way in and the one way out: signals and exit codes.
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <new>

#include "base/cpu.h"
#include "base/error.h"
#include "base/signals.h"
#include "base/spare_memory.h"
#include "commands/commands.h"
#include "parse.h"
#include "progress_bar.h"
#include "shards/communicator.h"
#include "shards/rank_progress.h"
#include "stderr_log.h"

namespace tessera::app {
namespace {

using namespace std::string_view_literals;

constexpr int kBadUsage = 2;
int bad_data_code = 1;  // grep needs 1 to say that nothing matched
constexpr std::string_view kOutOfMemory = "out of memory; raise the memory limit, or lower --threads";

// Ends the run where nothing can be thrown or allocated. Only the first thread to come here prints.
[[noreturn]] void leave_at_once(std::string_view message) {
  static std::atomic_flag leaving;
  while (leaving.test_and_set()) pause();
  discard_unfinished_outputs();
  for (const std::string_view part : {"tessera: error: "sv, message, "\n"sv}) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, part.data(), part.size());
  }
  _exit(bad_data_code);
}

void leave_on_lost_page(int) {
  leave_at_once("an input shrank or became unreadable while it was being read; run again");
}

// Memory can run out in a destructor, as nlohmann/json's allocates. Anything else that ends here is a bug.
void handle_termination() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      leave_at_once(kOutOfMemory);
    } catch (...) {
      usual();
    }
    usual();
  });
}

void handle_signals() {
  // Ignoring these two makes write() report them as errors.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, leave_on_lost_page);
  clean_up_on_signals();
}

// A file of ours must never get the number of a standard stream that the caller closed, or warnings would
// land in it. Opened the wrong way round, the stream still fails when it is used.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// The main stack grows on demand, and where a memory limit stops that, the program crashes. So it is grown
// now.
constexpr std::size_t kStackMegabytes = 1;

[[gnu::noinline]] void grow_stack() {
  [[maybe_unused]] volatile char room[kStackMegabytes << 20];
  room[0] = 0;
}

int run(const std::vector<std::string>& arguments, shards::Communicator* communicator, StderrLog& log) {
  if (!has_spare(kStackMegabytes + 1)) throw std::bad_alloc();
  grow_stack();
  GeneralOptions general;
  std::vector<Command> commands = all_commands(general);
  const Command* command = parse_command_line(commands, arguments);
  if (command == nullptr ||
      (communicator != nullptr && !communicator->leads() && !command->runs_on_every_rank))
    return 0;
  if (command->found_nothing) bad_data_code = kBadUsage;

  if (general.verbose) log.least_shown = Log::Level::debug;
  if (general.quiet) log.least_shown = Log::Level::error;
  ThreadPool pool(general.threads);
  log.debug("{} threads, {} kernels", pool.size(), name_of(cpu_level()));
  Progress silent;
  ProgressBar bar(draw_on_stderr);
  shards::RankProgress progress(communicator, isatty(STDERR_FILENO) && !general.quiet ? bar : silent);
  CommandContext context{{pool, progress, log}, general.color, communicator};
  const char* no_color = std::getenv("NO_COLOR");
  if (context.color == ColorChoice::on_terminal &&
      (!context.trusts_terminal() || (no_color != nullptr && *no_color != '\0'))) {
    context.color = ColorChoice::never;
  }
  const Summary summary = command->run(context);
  if (!summary.empty()) log.debug("{}", std::string_view(summary).substr(0, summary.find('\n')));
  return command->found_nothing && command->found_nothing() ? 1 : 0;
}

}  // namespace
}  // namespace tessera::app

int main(int argc, char** argv) {
  using namespace tessera;
  app::fill_closed_streams();
  app::StderrLog log;
  const std::unique_ptr<shards::Communicator> communicator = shards::connect_ranks(log);
  const auto report = [&](std::string_view message, int exit_code) {
    if (communicator != nullptr) communicator->abandon(message, exit_code);
    if (!message.empty()) log.write(Log::Level::error, message);
    return exit_code;
  };
  app::handle_signals();
  app::handle_termination();
  try {
    return app::run(std::vector<std::string>(argv + 1, argv + argc), communicator.get(), log);
  } catch (const ClosedPipe&) {
    return report("", 0);
  } catch (const UsageError& error) {
    return report(error.what(), app::kBadUsage);
  } catch (const std::bad_alloc&) {
    return report(app::kOutOfMemory, app::bad_data_code);
  } catch (const std::exception& error) {
    return report(error.what(), app::bad_data_code);
  }
}
