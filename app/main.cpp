// The one way in and the one way out: signals and exit codes.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <new>

#include "base/cpu.h"
#include "base/error.h"
#include "base/log.h"
#include "base/output_file.h"
#include "cluster/team.h"
#include "commands.h"
#include "parse.h"
#include "progress_bar.h"

namespace tessera::app {
namespace {

constexpr int kBadData = 1;
constexpr int kBadUsage = 2;

void leave_on_signal(int number) {
  discard_unfinished_outputs();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void leave_on_lost_page(int) {
  constexpr std::string_view kMessage =
      "tessera: error: an input shrank or became unreadable while it was being read; run again\n";
  discard_unfinished_outputs();
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kBadData);
}

void handle_signals() {
  // Ignored, these two come back from write() as errors.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, leave_on_lost_page);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, leave_on_signal) == SIG_IGN) std::signal(number, SIG_IGN);  // as under nohup
  }
}

void run(std::span<char*> arguments, cluster::Team* team) {
  GeneralOptions general;
  std::vector<Command> commands = all_commands(general);
  const Command* command = parse_command_line(commands, general.config, arguments);
  if (command == nullptr || (team != nullptr && !team->leads() && !command->runs_on_every_rank)) return;

  if (general.verbose) log::set_level(log::Level::debug);
  if (general.quiet) log::set_level(log::Level::error);
  const char* no_color = std::getenv("NO_COLOR");
  // mpirun hands its ranks a terminal, wherever the output goes.
  if (general.color == ColorChoice::on_terminal &&
      (team != nullptr || (no_color != nullptr && *no_color != '\0'))) {
    general.color = ColorChoice::never;
  }
  ThreadPool pool(general.threads);
  log::debug("{} threads, {} kernels", pool.size(), name_of(cpu_level()));
  Progress silent;
  ProgressBar bar;
  command->run({pool, isatty(STDERR_FILENO) && !general.quiet ? bar : silent, general.color, team});
}

int report(cluster::Team* team, std::string_view message, int exit_code) {
  if (team != nullptr) team->abandon(message, exit_code);
  if (!message.empty()) log::write(log::Level::error, message);
  return exit_code;
}

}  // namespace
}  // namespace tessera::app

int main(int argc, char** argv) {
  using namespace tessera;
  const std::unique_ptr<cluster::Team> team = cluster::join_team();
  app::handle_signals();
  try {
    app::run({argv + 1, argv + argc}, team.get());
    return 0;
  } catch (const ClosedPipe&) {
    return app::report(team.get(), "", 0);
  } catch (const UsageError& error) {
    return app::report(team.get(), error.what(), app::kBadUsage);
  } catch (const std::bad_alloc&) {
    return app::report(team.get(), "out of memory; raise the memory limit, or lower --threads",
                       app::kBadData);
  } catch (const std::exception& error) {
    return app::report(team.get(), error.what(), app::kBadData);
  }
}
