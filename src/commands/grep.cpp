// `tessera grep`: searches the decoded text of token files.
#include <memory>

#include "base/json_writer.h"
#include "base/outputs.h"
#include "commands/commands.h"
#include "commands/grep/line_search.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "token_files/token_reader.h"
#include "views/display.h"
#include "views/text_output.h"

namespace tessera {
namespace {

struct GrepOptions {
  std::string pattern;
  UserRegex::Options syntax;
  std::optional<std::uint64_t> max_count;
  TokenInputOptions input{.labels = LabelUse::drop, .format_setting = "format"};
  TokenizerOptions tokenizer;
  std::string output;
  bool count = false;
  bool json = false;
};

// Such a pattern would quietly find nothing. In a class, as in [^\n], a newline is harmless.
bool asks_for_newline(std::string_view pattern, bool is_literal) {
  if (pattern.find('\n') != pattern.npos) return true;
  bool in_class = false;
  for (std::size_t at = 0; !is_literal && at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (!in_class && pattern.substr(at).starts_with("\\n")) return true;
    in_class = pattern[at] == '[' || (in_class && pattern[at] != ']');
  }
  return false;
}

std::string match_as_json(const TextMatch& match, std::string_view path) {
  return JsonObject()
      .add("path", path)
      .add("doc", match.place.document)
      .add("position", match.place.position)
      .add("text", match.text)
      .add("before", match.before)
      .add("after", match.after)
      .line();
}

std::string match_as_text(const TextMatch& match, std::string_view prefix, bool color) {
  views::StyledText line(color);
  line.add(fmt::format("{}{}:{}:", prefix, match.place.document, match.place.position), views::style::kFaint)
      .add(escaped(match.before))
      .add(escaped(match.text), views::style::kBad)
      .add(escaped(match.after));
  return line.bytes() + '\n';
}

Summary run_grep(GrepOptions options, std::uint64_t& total, const CommandContext& context) {
  if (asks_for_newline(options.pattern, options.syntax.is_literal))
    fail_usage("the pattern holds a newline, and a match lies within one line; search for one of its lines");
  const UserRegex regex =
      from_option(options.pattern, [&] { return UserRegex(options.pattern, options.syntax); });
  const std::unique_ptr<Tokenizer> tokenizer =
      load_tokenizer_for(options.input, options.tokenizer, context.log);
  refuse_misnamed(options.output, options.json ? (options.count ? "json" : "jsonl") : "text",
                  "name it .txt, or .jsonl with " + setting("json"));
  Outputs outputs(join_paths({options.input.files(), options.tokenizer.files()}), context.memory);
  views::TextOutput out(outputs.open(options.output));
  const bool color = uses_color(context.color, out.is_terminal());

  TokenReader reader(options.input, tokenizer->vocabulary(), context.log);
  const Paths paths = reader.paths();
  const auto prefix_of = [&](std::size_t file) {
    return paths.size() == 1 ? "" : escaped(paths[file]) + ':';
  };
  std::vector<std::uint64_t> counts(paths.size());
  const LineSearch::Report report = [&](const TextMatch& match) {
    const std::uint32_t file = match.place.file;
    if (counts[file] == options.max_count) return;
    ++counts[file];
    ++total;
    if (options.count) return;
    out.write(options.json ? match_as_json(match, paths[file])
                           : match_as_text(match, prefix_of(file), color));
  };
  LineSearch search(regex, reader, tokenizer->vocabulary(), pipeline_slots(context.pool), !options.count);
  const auto render = [&](const TokenBatch& batch, std::size_t slot) { search.search(batch, slot); };
  const auto deliver = [&](const TokenBatch& batch, std::size_t slot) {
    search.report(batch, slot, report);
    if (out.buffer().size() != 0) out.flush();  // matches may be far apart, and someone is waiting for them
    return counts.back() != options.max_count;
  };
  total = 0;
  reader.read_all(context.pool, context.progress, {render, deliver});
  if (total == 0 && !is_chosen(options.tokenizer)) {
    context.log.warn(
        "nothing matches, but the input names no tokenizer and was read as GPT-2's; name its own with {}",
        setting("tokenizer"));
  }

  std::vector<JsonObject> files;
  for (std::size_t file = 0; options.count && file < paths.size(); ++file) {
    files.push_back(JsonObject().add("path", paths[file]).add("matches", counts[file]));
    if (!options.json) out.write(fmt::format("{}{}\n", prefix_of(file), counts[file]));
  }
  Summary summary = options.count ? JsonObject().add("matches", total).add("files", files).line() : "";
  if (options.json) out.write(summary);
  out.finish();
  outputs.commit();
  return summary;
}

}  // namespace

Command grep_command() {
  Command command("grep", "Search the text of token files");
  auto& options = command.keep<GrepOptions>();
  command.group("Input");
  command.option("PATTERN", "", options.pattern, "What to look for, within a line").required();
  add_token_input_options(command, options.input);

  command.group("Search");
  command.flag("-F,--fixed-strings", options.syntax.is_literal, "The pattern is plain text");
  command.flag("-i,--ignore-case", options.syntax.ignores_case, "Upper and lower case match each other");
  command.option("-m,--max-count", "N", options.max_count, "Take only the first N matches of each file");

  command.group("Output");
  command.option("-o,--output", "PATH", options.output, "Write here (default: standard output)");
  command.flag("-c,--count", options.count, "Print only how many matches each file has");
  command.flag("--json", options.json, "Print a JSON object for each match");

  add_tokenizer_options(command, options.tokenizer);
  command.examples = {"tessera grep -i 'lorem ipsum' train.bin", "tessera grep -c -F '<|endoftext|>' parts/"};
  auto& matches = command.keep<std::uint64_t>();
  command.run = [&](const CommandContext& context) { return run_grep(options, matches, context); };
  command.found_nothing = [&] { return matches == 0; };
  return command;
}

}  // namespace tessera
