// The options that say where a debug file goes and how it looks.
#pragma once

#include "command.h"
#include "views/format.h"

namespace tessera::app {

// Opens the group "Output" with -o and -f.
inline void add_view_options(Command& command, std::string& output, std::optional<views::Format>& format) {
  using views::Format;
  command.group("Output");
  command.option("-o,--output", "PATH", output, "Write here (default: standard output)");
  command.choice<Format>(
      "-f,--format", format,
      {{"table", Format::table}, {"tsv", Format::tsv}, {"jsonl", Format::jsonl}, {"html", Format::html}},
      "The view (default: by the extension of -o, else table)");
}

}  // namespace tessera::app
