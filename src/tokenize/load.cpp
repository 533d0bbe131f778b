#include "tokenize/load.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "hub/hub_cache.h"
#include "tokenize/folder/by_path.h"
#include "tokenize/folder/declared_tokens.h"
#include "tokenize/formats/formats.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

std::optional<TokenId> choose_token(const std::string& name, bool wanted, std::optional<std::uint64_t> given,
                                    std::optional<TokenId> declared, const Vocabulary& vocabulary) {
  if (given) {
    if (vocabulary.contains(static_cast<std::int64_t>(*given))) return static_cast<TokenId>(*given);
    fail_usage("{} is not in the vocabulary of {} tokens; give one of its ids",
               setting(name + "_id", std::to_string(*given)), vocabulary.size());
  }
  if (wanted && !declared)
    fail_usage("{}: the tokenizer declares no such token; give {}", setting(name),
               setting(name + "_id", "N"));
  return wanted ? declared : std::nullopt;
}

bool is_one_word(std::string_view text) {
  bool whole = false;
  for_each_piece(*whitespace_splitter(), Buffer<char>(text),
                 [&](std::size_t start, std::size_t end) { whole = end - start == text.size(); });
  return whole;
}

// Whether it reads as "train", "0.9", "98,1,1" or "test[:10%]", and so hardly as what separates words.
bool looks_like_dataset_split(std::string_view text) {
  if (text.ends_with(']') && text.find(':') != text.npos) text = text.substr(0, text.find('['));
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.,/+-").find(c) != std::string_view::npos;
  };
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, is_plain);
}

StageOne stage_one_of(const TokenizerOptions& options) {
  StageOne settings{whitespace_splitter(), {}, options.lowercase};
  if (!options.split.empty()) {
    settings.words = from_option(setting("split"), [&] {
      return regex_splitter({options.split, Dialect::tiktoken, Delimiters::removed});
    });
  }
  if (!options.labels.empty()) {
    const MappedFile file(options.labels, kMaxSettingsBytes);
    settings.labels = with_place(file.name(), [&] { return parse_labels(file.bytes()); });
    if (settings.labels.empty()) fail("{}: holds no labels; put one on each line", file.name());
    const auto unmatchable = std::ranges::find_if_not(settings.labels, is_one_word);
    if (options.split.empty() && unmatchable != settings.labels.end()) {
      fail("{}: no word can equal \"{}\", which holds whitespace; put one label on each line", file.name(),
           *unmatchable);
    }
  }
  return settings;
}

TokenizerSpec read_named(const std::string& name, const ReadOptions& options) {
  if (!is_builtin_tokenizer(name)) return read_by_path(resolve_model_path(name), options);
  if (!options.pattern.empty())
    fail_usage("{} is for rank files; name one with {}", setting("pattern"), setting("tokenizer"));
  return builtin_gpt2();
}

std::unique_ptr<Tokenizer> load_one_stage(const TokenizerOptions& options, Log& log) {
  const std::vector<AddedToken> special =
      from_option(setting("special"), [&] { return parse_special_tokens(options.special); });
  TokenizerSpec spec = read_named(options.name, {options.pattern, special, log});
  // With a dictionary the user's ids are in its numbering, so beneath it any id will do.
  std::vector<Renumbering> renumbered;
  for (const AddedToken& token : special) {
    const AddedToken placed = options.dict.empty() ? token : with_any_id(token, spec);
    from_option(setting("special"), [&] { add_special_token(placed, spec); });
    renumbered.push_back({placed.id, token.id});
  }
  std::unique_ptr<Tokenizer> tokenizer = build_tokenizer(std::move(spec), options.allow_special, log);
  if (options.dict.empty()) return tokenizer;
  const MappedFile dict(options.dict, kMaxSettingsBytes);
  return with_place(dict.name(),
                    [&] { return with_fairseq_dict(std::move(tokenizer), dict.bytes(), renumbered); });
}

}  // namespace

std::unique_ptr<Tokenizer> load_tokenizer(const TokenizerOptions& options, Log& log) {
  if (options.labels == "-" || options.dict == "-" || options.name == "-") {
    fail_usage("a tokenizer's files cannot come from standard input; name them");
  }
  if (std::error_code absent;
      options.name.ends_with("k_base") && !std::filesystem::exists(options.name, absent)) {
    fail("{0}: tiktoken's encodings are not built in; give the path of {0}.tiktoken", options.name);
  }
  std::unique_ptr<Tokenizer> tokenizer = load_one_stage(options, log);
  if (!options.has_stage_one()) return tokenizer;
  if (!options.two_stage && options.labels.empty() && !options.lowercase &&
      looks_like_dataset_split(options.split)) {
    fail_usage(
        "{} would cut every \"{}\" out of the text; choose a dataset's split with {}, or else confirm with "
        "{}",
        setting("split"), options.split, setting("dataset_split"), setting("two_stage"));
  }
  return with_stage_one(std::move(tokenizer), stage_one_of(options));
}

BosEos choose_bos_eos(const BosEosOptions& options, const Vocabulary& vocabulary) {
  return {choose_token("bos", options.bos, options.bos_id, vocabulary.bos, vocabulary),
          choose_token("eos", options.eos, options.eos_id, vocabulary.eos, vocabulary)};
}

}  // namespace tessera
