// The one binding of all commands. Keywords arrive as the words of a command line, for the parser that it
// has.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <future>

#include "arguments.h"
#include "keywords.h"
#include "parse.h"

namespace tessera::python {
namespace {

// For each command and keyword, the fields of tessera._options.Option.
nb::dict tables() {
  nb::dict all;
  GeneralOptions general;
  for (const Command& command : all_commands(general)) {
    nb::dict table;
    for (const Option& option : command.options) {
      table[app::keyword_of(option).c_str()] =
          nb::make_tuple(option.long_name(), option.value_name, option.flag != nullptr, option.takes_many());
    }
    all[command.name.c_str()] = table;
  }
  return all;
}

// The summary, and what was written to each of `in_memory`.
std::pair<nb::bytes, nb::dict> run_command(const nb::list& words, const std::vector<std::string>& in_memory) {
  GeneralOptions general;
  const std::vector<Command> commands = all_commands(general);
  const Command& command = *app::parse_command_line(commands, strings_of(words));
  MemoryFiles memory;
  for (const std::string& path : in_memory) memory[path];
  Warnings warnings;
  if (general.verbose) warnings.least_shown = Log::Level::debug;
  if (general.quiet) warnings.least_shown = Log::Level::error;

  // Any worker may be the one that reports progress, so the caller's thread is kept free to watch for Ctrl-C.
  // When it throws, the future waits for the command to stop and discard its outputs.
  const auto work = [&](Progress& progress) {
    std::future<Summary> running = std::async(std::launch::async, [&] {
      ThreadPool pool(general.threads);
      CommandContext context{{pool, progress, warnings}, general.color};
      context.memory = &memory;
      return command.run(context);
    });
    while (running.wait_for(std::chrono::milliseconds(25)) != std::future_status::ready) progress.advance(0);
    return running.get();
  };
  const Summary summary = call_engine(warnings, work, !general.quiet);
  nb::dict written;
  for (const auto& [path, bytes] : memory) written[path.c_str()] = bytes_of(bytes);
  return {bytes_of(summary), written};
}

}  // namespace

void bind_commands(nb::module_& module) {
  module.def("tables", &tables);
  module.def("run", &run_command);
}

}  // namespace tessera::python
