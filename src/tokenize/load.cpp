#include "tokenize/load.h"

#include "base/error.h"
#include "tokenize/formats/formats.h"

namespace tessera {
namespace {

std::optional<TokenId> choose_border(std::string_view flag, bool wanted, std::optional<std::uint64_t> given,
                                     std::optional<TokenId> declared, const Vocabulary& vocabulary) {
  if (given) {
    if (vocabulary.contains(static_cast<std::int64_t>(*given))) return static_cast<TokenId>(*given);
    fail_usage("{}-id {} is not in the vocabulary of {} tokens; give one of its ids", flag, *given,
               vocabulary.size());
  }
  if (wanted && !declared) fail_usage("{0}: the tokenizer declares no such token; give {0}-id N", flag);
  return wanted ? declared : std::nullopt;
}

}  // namespace

std::unique_ptr<Tokenizer> load_tokenizer(const TokenizerOptions& options) {
  return load_builtin_gpt2(options);
}

Borders choose_borders(const BorderOptions& options, const Vocabulary& vocabulary) {
  return {choose_border("--bos", options.bos, options.bos_id, vocabulary.bos, vocabulary),
          choose_border("--eos", options.eos, options.eos_id, vocabulary.eos, vocabulary)};
}

}  // namespace tessera
