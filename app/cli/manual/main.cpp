// Runs at build time: make_manual FOLDER
#include <cstdio>

#include "base/error.h"
#include "base/outputs.h"
#include "commands/commands.h"
#include "manual/manual.h"

int main(int argc, char** argv) try {
  using namespace tessera;
  using namespace tessera::app;
  if (argc != 2) fail("usage: make_manual FOLDER");
  const auto write = [folder = argv[1]](std::string_view name, const std::string& text) {
    Outputs outputs;
    OutputFile& file = outputs.open(fmt::format("{}/{}", folder, name));
    file.write(text);
    outputs.commit();
  };
  GeneralOptions general;
  const std::vector<Command> commands = all_commands(general);
  write("tessera.1", man_page(commands));
  write("reference.md", reference_page(commands));
  write("tessera.bash", bash_completion(commands));
  write("_tessera", zsh_completion(commands));
  write("tessera.fish", fish_completion(commands));
  write("commands.py", python_module(commands));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "make_manual: %s\n", error.what());
  return 1;
}
