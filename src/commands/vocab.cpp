// `vocab`: look tokens up by id or by text.
#include <memory>

#include "base/error.h"
#include "base/outputs.h"
#include "base/user_regex.h"
#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "views/page.h"
#include "views/vocabulary_view.h"

namespace tessera {
namespace {

struct VocabOptions {
  std::vector<std::int64_t> ids;  // none means all
  std::optional<std::string> grep;
  TokenizerOptions tokenizer;
  std::string output;
  std::optional<views::Format> format;
};

void keep_matching(const std::string& pattern, const Vocabulary& vocabulary, std::vector<TokenId>& ids) {
  from_option(setting("grep"), [&] {
    const UserRegex regex(pattern, UserRegex::Match::anywhere);
    std::erase_if(ids, [&](TokenId id) { return !regex.matches(vocabulary.bytes(id)); });
  });
}

Summary run_vocab(const VocabOptions& options, const CommandContext& context) {
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const Vocabulary& vocabulary = tokenizer->vocabulary();
  std::vector<TokenId> ids;
  for (const std::int64_t id : options.ids) {
    if (!vocabulary.contains(id)) {
      fail("id {} is not in the vocabulary of {}; name the tokenizer that has it with {}", id,
           vocabulary.size(), setting("tokenizer"));
    }
    ids.push_back(static_cast<TokenId>(id));
  }
  for (TokenId id = 0; options.ids.empty() && id < vocabulary.size(); ++id) {
    if (vocabulary.contains(id)) ids.push_back(id);
  }
  if (options.grep) keep_matching(*options.grep, vocabulary, ids);

  Outputs outputs(options.tokenizer.files(), context.memory);
  views::TextOutput out(outputs.open(options.output));
  const views::Format format = options.format.value_or(views::format_of(options.output));
  refuse_misnamed(options.output, format);
  const std::string title =
      "The vocabulary of " +
      (options.tokenizer.name.empty() ? "gpt2" : views::short_name(options.tokenizer.name));
  views::write_vocabulary(format, ids,
                          {out, vocabulary, title, false, uses_color(context.color, out.is_terminal())});
  out.finish();
  outputs.commit();
  return {};
}

}  // namespace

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
  command.run = [&options](const CommandContext& context) { return run_vocab(options, context); };
  return command;
}

}  // namespace tessera
