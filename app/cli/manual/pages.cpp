// The man page and docs/reference.md: one outline, in two kinds of markup.
#include <fmt/core.h>

#include <span>

#include "base/utf8.h"
#include "base/version.h"
#include "help.h"
#include "manual/manual.h"

namespace tessera::app {
namespace {

struct Entry {
  std::string term;
  std::string meaning;
};

struct Markup {
  std::string (*section)(std::string_view title);
  std::string (*paragraph)(std::string_view text);
  std::string (*commands)(std::span<const std::string> lines);
  std::string (*list)(std::string_view heading, std::span<const Entry> entries);
};

std::string option_lists(const Command& command, const Markup& markup) {
  std::string text;
  for (const OptionGroup& group : visible_groups(command)) {
    std::vector<Entry> entries;
    entries.reserve(group.options.size());
    for (const Option* option : group.options) entries.push_back({synopsis(*option), option->help});
    text += markup.list(group.heading, entries);
  }
  return text;
}

std::string outline(const std::vector<Command>& commands, const Markup& markup) {
  std::string text = markup.paragraph(
      "No file, or -, means standard input. Data goes to standard output or to the path after -o, and "
      "messages go to standard error. tessera COMMAND --help shows one command's options, and tessera "
      "--version the Unicode version and the kernels in use. Under mpirun, tessera-mpi takes the same "
      "commands and shards the work over its ranks.");
  for (const Command& command : commands) {
    text += markup.section(command.name) + markup.paragraph(command.summary + ".");
    text += markup.commands({{synopsis(command)}}) + option_lists(command, markup);
    text += markup.paragraph("Examples:") + markup.commands(command.examples);
  }
  const std::vector<Entry> variables = {
      {"TESSERA_CPU",
       "portable, avx2, avx512 or amx caps the instruction set. A level that the CPU lacks is an error"},
      {"HF_HUB_CACHE, HF_HOME",
       "Where hub names are looked up; ~ and $NAME expand. Nothing is ever downloaded"},
      {"NO_COLOR", "Turns colour off, unless --color says always"},
      {"TMPDIR", "Where temporary files go"}};
  const std::vector<Entry> codes = {{"0", "Success, or the output's reader closed the pipe"},
                                    {"1", "Bad data, or failed input or output. For grep, no match"},
                                    {"2", "A wrong command line. For grep, any error"}};
  return text + markup.section("Environment") + markup.list("", variables) + markup.section("Exit status") +
         markup.list("", codes);
}

namespace roff {

// A line of text. \& keeps a leading dot from being a request, and the rest keep ASCII from being typeset.
std::string line(std::string_view text) {
  const std::string plain = respelled(
      text, {{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'"', "\\(dq"}, {'`', "\\(ga"}, {'^', "\\(ha"}});
  std::string ascii = "\\&";
  for (std::size_t at = 0; at < plain.size();) {
    const utf8::Char found = utf8::decode(plain, at);
    ascii += found.size == 1 ? plain.substr(at, 1) : fmt::format("\\[u{:04X}]", std::uint32_t{found.code});
    at += found.size;
  }
  return ascii + "\n";
}

std::string section(std::string_view title) {
  std::string capitals(title);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  return ".SH " + capitals + "\n";
}

std::string paragraph(std::string_view text) { return ".PP\n" + line(text); }

std::string commands(std::span<const std::string> lines) {
  std::string text = ".PP\n.RS 4\n.EX\n";
  for (const std::string& command : lines) text += line(command);
  return text + ".EE\n.RE\n.nh\n";  // .EE turns hyphenation on again
}

std::string list(std::string_view heading, std::span<const Entry> entries) {
  std::string text = heading.empty() ? "" : ".SS " + line(heading);
  for (const Entry& entry : entries) text += ".TP 10\n.B " + line(entry.term) + line(entry.meaning);
  return text;
}

}  // namespace roff

namespace markdown {

std::string plain(std::string_view text) {
  return respelled(text, {{'\\', "\\\\"}, {'*', "\\*"}, {'|', "\\|"}, {'<', "\\<"}});
}

std::string section(std::string_view title) { return fmt::format("\n## {}\n", title); }

std::string paragraph(std::string_view text) { return fmt::format("\n{}\n", plain(text)); }

std::string commands(std::span<const std::string> lines) {
  std::string text = "\n";
  for (const std::string& command : lines) text += fmt::format("    {}\n", command);
  return text;
}

std::string list(std::string_view heading, std::span<const Entry> entries) {
  std::string text = fmt::format("\n| {} | |\n|---|---|\n", plain(heading));
  for (const Entry& entry : entries)
    text += fmt::format("| `{}` | {} |\n", respelled(entry.term, {{'|', "\\|"}}), plain(entry.meaning));
  return text;
}

}  // namespace markdown
}  // namespace

std::string man_page(const std::vector<Command>& commands) {
  std::vector<Entry> summaries;
  summaries.reserve(commands.size());
  for (const Command& command : commands) summaries.push_back({command.name, command.summary});
  return fmt::format(".TH TESSERA 1 \"\" \"tessera {}\"\n.nh\n.ad l\n.SH NAME\ntessera \\- {}\n", version(),
                     kPurpose) +
         ".SH SYNOPSIS\n.B tessera\n.I COMMAND\n.RI [ OPTIONS ]\n.SH COMMANDS\n.PD 0\n" +
         roff::list("", summaries) + ".PD\n.SH DESCRIPTION\n" +
         outline(commands, {roff::section, roff::paragraph, roff::commands, roff::list}) +
         ".SH SEE ALSO\nThe guide, which is installed in share/doc/tessera.\n";
}

std::string reference_page(const std::vector<Command>& commands) {
  return "<!-- Made from the tables of options in src/commands. To renew it, copy build/manual/reference.md "
         "here. -->"
         "\n# Reference\n" +
         outline(commands, {markdown::section, markdown::paragraph, markdown::commands, markdown::list});
}

}  // namespace tessera::app
