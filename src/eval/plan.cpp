#include "eval/plan.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/output_file.h"
#include "eval/unit_reader.h"
#include "token_files/token_reader.h"

namespace tessera::eval {
namespace {

namespace fs = std::filesystem;

TokenInputOptions token_input(const EvalOptions& options) {
  return {.paths = options.input.paths, .format = options.format, .dtype = options.dtype};
}

}  // namespace

Vocabulary nameless_vocabulary(std::size_t size) {
  Vocabulary vocabulary;
  for (TokenId id = 0; id < size; ++id) vocabulary.set(id, fmt::format("<{}>", id), TokenKind::special);
  return vocabulary;
}

Plan::Plan(const EvalOptions& options, const ModelInfo& model) : options_(options), model_(model) {
  check_options();
  inputs_ = options.ids ? token_input(options).files() : Corpus(options.input).paths();
  load_vocabulary();
}

void Plan::check_options() const {
  if (window() > model_.positions) {
    fail_usage("--window {} is more than the model's {} positions; lower it", window(), model_.positions);
  }
  if (options_.stride > window()) {
    fail_usage("--stride {} is above the window of {} and would skip text; lower it", *options_.stride,
               window());
  }
  if (options_.bos_id >= model_.vocabulary) {
    fail_usage("--bos-id {} is not among the model's {} tokens; correct it", *options_.bos_id,
               model_.vocabulary);
  }
  if (options_.stride && options_.last_word)
    fail_usage("--stride and --last-word are different protocols; drop one");
  const InputOptions& input = options_.input;
  if (options_.ids && (options_.last_word || input.text || input.separator || input.field || input.strip)) {
    fail_usage(
        "--ids reads token files, and --last-word, --text, --separator, --field and --strip need text; drop "
        "one");
  }
  if (!options_.ids && (options_.format || options_.dtype)) {
    fail_usage("--format and --dtype describe token files; add --ids");
  }
}

void Plan::load_vocabulary() {
  TokenizerOptions& chosen = tokenizer_options_ = options_.tokenizer;
  if (chosen.name.empty() && !tokenizer_files_in(model_.folder).empty()) chosen.name = model_.folder;
  if (chosen.name.empty()) {
    if (!options_.ids) fail("{}: has no tokenizer; name one with -t, such as -t gpt2", options_.model);
    nameless_ = nameless_vocabulary(model_.vocabulary);
    return;
  }
  tokenizer_ = load_tokenizer(chosen);
  if (vocabulary().size() > model_.vocabulary) {
    fail("{}: the tokenizer has {} tokens, and the model only {}; give -t the one that it was trained with",
         chosen.name, vocabulary().size(), model_.vocabulary);
  }
}

// The order is that of lm-evaluation-harness, with the model's own word between its two.
TokenId Plan::bos_token() const {
  if (options_.bos_id) return static_cast<TokenId>(*options_.bos_id);
  for (const std::optional<TokenId> token : {vocabulary().bos, model_.bos_token, vocabulary().eos}) {
    if (token) return *token;
  }
  fail_usage("{}: neither the tokenizer nor config.json has a BOS token; give --bos-id N", options_.model);
}

bool Plan::can_read_twice() const {
  if (options_.input.text) return true;
  const auto is_file = [](const std::string& path) { return path != "-" && fs::is_regular_file(path); };
  return !options_.input.paths.empty() && std::ranges::all_of(inputs_, is_file);
}

std::vector<std::string> Plan::files() const {
  return join_paths({options_.tokenizer.files(), inputs_, model_.files, tokenizer_files_in(model_.folder)});
}

void Plan::for_each_unit(const UnitSink& sink) const {
  if (options_.ids) return read_token_units(*this, token_input(options_), sink);
  read_text_units(*this, *tokenizer_, sink);
}

}  // namespace tessera::eval
