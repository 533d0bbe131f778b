#include "commands/vocab.h"

#include <memory>

#include "base/error.h"
#include "base/outputs.h"
#include "base/user_regex.h"
#include "commands/output_names.h"
#include "views/page.h"
#include "views/vocabulary_view.h"

namespace tessera {
namespace {

void keep_matching(const std::string& pattern, const Vocabulary& vocabulary, std::vector<TokenId>& ids) {
  try {
    UserRegex regex(pattern, UserRegex::Match::anywhere);
    std::erase_if(ids, [&](TokenId id) { return !regex.matches(vocabulary.bytes(id)); });
  } catch (const Error& error) {
    fail_usage("{}: {}", setting("grep"), error.what());
  }
}

}  // namespace

void run_vocab(const VocabOptions& options, const CommandContext& context) {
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

  Outputs outputs(options.tokenizer.files());
  views::TextOutput out(outputs.open(options.output));
  const views::Format format = options.format.value_or(views::format_of(options.output));
  warn_if_misnamed(options.output, format, context.log);
  const std::string title =
      "The vocabulary of " +
      (options.tokenizer.name.empty() ? "gpt2" : views::short_name(options.tokenizer.name));
  views::write_vocabulary(format, ids,
                          {out, vocabulary, title, false, uses_color(context.color, out.is_terminal())});
  out.finish();
  outputs.commit();
}

}  // namespace tessera
