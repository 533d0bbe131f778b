#include "commands/vocab.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>

#include "base/error.h"
#include "base/outputs.h"
#include "commands/output_names.h"
#include "views/page.h"
#include "views/vocabulary_view.h"

namespace tessera {
namespace {

std::string pcre2_message(int code) {
  PCRE2_UCHAR message[200];
  pcre2_get_error_message(code, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

void keep_matching(const std::string& pattern, const Vocabulary& vocabulary, std::vector<TokenId>& ids) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  // A token may hold part of a character, and may end in a newline, before which $ must not match.
  constexpr std::uint32_t kFlags = PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), kFlags, &error, &offset,
                    nullptr),
      pcre2_code_free);
  if (!code)
    fail_usage("{}: byte {}: {}; put \\Q before text that is meant literally", setting("grep"), offset,
               pcre2_message(error));
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  std::erase_if(ids, [&](TokenId id) {
    const std::string_view bytes = vocabulary.bytes(id);
    const int found = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(bytes.data()), bytes.size(), 0, 0,
                                  match.get(), nullptr);
    if (found < PCRE2_ERROR_NOMATCH)
      fail_usage("{}: token {}: {}; simplify the pattern", setting("grep"), id, pcre2_message(found));
    return found == PCRE2_ERROR_NOMATCH;
  });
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
