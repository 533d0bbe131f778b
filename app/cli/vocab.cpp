#include "commands/vocab.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command vocab_command() {
  Command command("vocab", "Look up tokens by id or by text");
  auto& options = command.keep<VocabOptions>();
  command.group("Tokens");
  const auto add_id = [&](const std::string& text) {
    const std::optional<std::int64_t> id = parse_number<std::int64_t>(text);
    if (!id) fail("\"{}\" is not a number; to look for text, use --grep", text);
    options.ids.push_back(*id);
  };
  command.parsed("ID", "", add_id, "The ids to list (default: all)");
  command.option("--grep", "REGEX", options.grep,
                 "Only tokens whose text has a match; (?i) in front ignores case");
  add_view_options(command, options.output, options.format);
  add_tokenizer_options(command, options.tokenizer);
  command.examples = {"tessera vocab 15496 995",
                      "tessera vocab -t HuggingFaceTB/SmolLM2-135M --grep '^<.*>$'",
                      "tessera vocab -o vocabulary.html"};
  command.run = [&options](const CommandContext& context) { run_vocab(options, context); };
  return command;
}

}  // namespace tessera::app
