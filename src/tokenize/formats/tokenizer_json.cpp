// Hugging Face's tokenizer.json, for byte-level BPE. Its parts become stages, from the outside in: added
// tokens, the normalizer, normalized added tokens, each step of the pre-tokenizer, and the model.
#include <algorithm>
#include <cctype>

#include "base/global_log.h"
#include "tokenize/formats/formats.h"
#include "tokenize/formats/json_fields.h"
#include "tokenize/split/regex.h"
#include "tokenize/stages/added_tokens.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxSteps = 32;

// The file may be sound, but has a part that we do not implement.
class UnsupportedPart : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void refuse(std::string_view part, std::string_view name) {
  throw UnsupportedPart(escaped(fmt::format(
      "the {} {} is not supported; give a byte-level BPE, or the SentencePiece .model if there is one", part,
      name)));
}

std::string type_of(const Json& part) { return part.at("type").get<std::string>(); }

// The steps of a part that may be null or a Sequence.
std::vector<const Json*> steps_of(const Json& part, const char* list) {
  std::vector<const Json*> steps{&part};
  for (std::size_t i = 0, opened = 0; i < steps.size();) {
    const Json& step = *steps[i];
    if (!step.is_null() && type_of(step) != "Sequence") {
      ++i;
      continue;
    }
    auto place = steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(i));
    for (const Json& inner : field(step, list)) place = steps.insert(place, &inner) + 1;
    if (++opened + steps.size() > kMaxSteps)
      fail("over {} {} in a Sequence; check the file", kMaxSteps, list);
  }
  return steps;
}

// Older files do not name their model's type.
std::string model_type(const Json& model) {
  if (model.contains("type")) return type_of(model);
  return model.contains("merges") ? "BPE" : field(model, "vocab").is_array() ? "Unigram" : "WordPiece";
}

BpeModel read_model(const Json& model) {
  for (const char* name : {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback"}) {
    const Json& value = field(model, name);
    if (!value.is_null() && value != 0 && value != false && value != Json("")) refuse("BPE setting", name);
  }
  std::vector<byte_level::SpelledMerge> merges;
  for (const Json& merge : model.at("merges")) {
    const auto text = [](const Json& value) -> std::string_view {
      return value.get_ref<const std::string&>();
    };
    const std::optional<byte_level::SpelledMerge> pair =
        merge.is_string() ? byte_level::split_merge(text(merge))
                          : std::pair(text(merge.at(0)), text(merge.at(1)));
    if (!pair) fail("merge {}: not two tokens with a space between them; check the file", merges.size() + 1);
    merges.push_back(*pair);
  }
  BpeModel bpe = make_byte_level_model(model.at("vocab"), merges, flag(model, "ignore_merges"));
  // An unknown token comes out only for bytes that the vocabulary lacks, and some bytes are in no UTF-8.
  for (int byte = 0; byte <= 0xF4 && !field(model, "unk_token").is_null(); ++byte) {
    const bool lacking = bpe.merges.token_of(static_cast<char>(byte)) == MergeTable::kNoToken;
    if (lacking && byte != 0xC0 && byte != 0xC1) refuse("BPE setting", "unk_token");
  }
  return bpe;
}

std::string regex_of_literal(std::string_view literal) {
  std::string regex;
  for (const unsigned char byte : literal) {
    regex += byte < 0x80 && std::isalnum(byte) == 0 ? fmt::format("\\x{:02x}", byte)
                                                    : std::string(1, static_cast<char>(byte));
  }
  return regex;
}

std::unique_ptr<Splitter> read_split(const Json& step) {
  constexpr std::string_view kBehaviors[] = {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext",
                                             "Contiguous"};
  const auto behavior = step.at("behavior").get<std::string>();
  const auto* found = std::ranges::find(kBehaviors, behavior);
  if (found == std::end(kBehaviors)) refuse("Split behavior", behavior);
  const Json& pattern = step.at("pattern");
  return splitter_for({pattern.contains("Regex") ? pattern.at("Regex").get<std::string>()
                                                 : regex_of_literal(pattern.at("String").get<std::string>()),
                       Dialect::oniguruma, static_cast<Delimiters>(found - kBehaviors),
                       flag(step, "invert")});
}

// The pre-tokenizer's splitters in order. A null stands for ByteLevel's prefix space.
std::vector<std::unique_ptr<Splitter>> read_pre_tokenizer(const Json& part) {
  std::vector<std::unique_ptr<Splitter>> splitters;
  bool is_byte_level = false;
  for (const Json* step : steps_of(part, "pretokenizers")) {
    const std::string type = type_of(*step);
    // A later step would see GPT-2's spelling of the bytes, not the text.
    if (is_byte_level) refuse("pre-tokenizer", type + " after ByteLevel");
    if (type == "Split") {
      splitters.push_back(read_split(*step));
    } else if (type == "Digits") {
      splitters.push_back(digit_splitter(flag(*step, "individual_digits")));
    } else if (type == "ByteLevel") {
      is_byte_level = true;
      if (flag(*step, "add_prefix_space", true)) splitters.push_back(nullptr);
      if (flag(*step, "use_regex", true)) splitters.push_back(pattern_splitter(Pattern::gpt2));
    } else {
      refuse("pre-tokenizer", type);
    }
  }
  if (!is_byte_level) refuse("model", "BPE without a ByteLevel pre-tokenizer");
  if (splitters.empty() || splitters.back() == nullptr) splitters.push_back(whole_text_splitter());
  return splitters;
}

// In any order, NFC and NFKC together are NFKC.
std::optional<NormalForm> read_normalizer(const Json& part) {
  std::optional<NormalForm> form;
  for (const Json* step : steps_of(part, "normalizers")) {
    const std::string type = type_of(*step);
    if (type != "NFC" && type != "NFKC") refuse("normalizer", type);
    form = type == "NFKC" ? NormalForm::nfkc : form.value_or(NormalForm::nfc);
  }
  return form;
}

struct AddedTokenSets {
  std::vector<AddedToken> raw, normalized;
};

AddedTokenSets read_added_tokens(const Json& file, std::optional<NormalForm> form, bool allow_special,
                                 Vocabulary& vocabulary) {
  AddedTokenSets sets;
  const Json& vocab = file.at("model").at("vocab");
  // The reference ignores the ids in this list: a token has its id in the model, or else the next one.
  TokenId next_id = vocab.size();
  for (const Json& entry : field(file, "added_tokens")) {
    AddedToken token = read_added_token(entry);
    if (token.text.empty()) continue;
    if (flag(entry, "single_word") && (allow_special || !token.special))
      refuse("added-token setting", "single_word");
    const bool in_model = vocab.contains(token.text);
    token.id = in_model ? token_id(vocab.at(token.text)) : next_id++;
    if (!in_model && vocabulary.contains(token.id))
      fail("added token {} gets id {}, which is in use; check the file", token.text, token.id);
    const std::string bytes(in_model ? vocabulary.bytes(token.id) : token.text);
    vocabulary.set(token.id, bytes, token.special ? TokenKind::special : TokenKind::text);

    const bool is_normalized = flag(entry, "normalized", !token.special);
    if (is_normalized && form) token.text = normalized(token.text, *form);
    (is_normalized ? sets.normalized : sets.raw).push_back(std::move(token));
  }
  return sets;
}

// The tokens that the post-processor would put around a text.
Declarations read_post_processor(const Json& part) {
  Declarations declared;
  const auto special = [](const Json& item, Declarations::Token& token) {
    if (item.contains("SpecialToken")) token = item.at("SpecialToken").at("id").get<std::string>();
  };
  for (const Json* step : steps_of(part, "processors")) {
    if (step->contains("cls")) declared.bos = token_id(step->at("cls").at(1));
    if (step->contains("sep")) declared.eos = token_id(step->at("sep").at(1));
    if (const Json& single = field(*step, "single"); !single.empty()) {
      special(single.front(), declared.bos);
      special(single.back(), declared.eos);
    }
  }
  return declared;
}

std::unique_ptr<Tokenizer> build_stages(const Json& file, const Declarations& declared,
                                        const TokenizerOptions& options) {
  if (!field(file, "model").is_object()) {
    fail("no \"model\", so this is no tokenizer.json; for vocab.json and merges.txt, give their folder");
  }
  if (const std::string type = model_type(file.at("model")); type != "BPE") refuse("model", type);
  const std::optional<NormalForm> form = read_normalizer(field(file, "normalizer"));
  std::vector<std::unique_ptr<Splitter>> splitters = read_pre_tokenizer(field(file, "pre_tokenizer"));
  BpeModel model = read_model(file.at("model"));
  AddedTokenSets added = read_added_tokens(file, form, options.allow_special, model.vocabulary);
  read_post_processor(field(file, "post_processor")).apply_to(model.vocabulary);
  declared.apply_to(model.vocabulary);

  std::unique_ptr<Tokenizer> tokenizer = make_bpe_tokenizer(std::move(model), std::move(splitters.back()));
  for (auto splitter = splitters.rbegin() + 1; splitter != splitters.rend(); ++splitter) {
    tokenizer = *splitter ? with_splitter(std::move(tokenizer), std::move(*splitter))
                          : with_prefix_space(std::move(tokenizer));
  }
  tokenizer = with_added_tokens(std::move(tokenizer), std::move(added.normalized), options.allow_special);
  if (form) tokenizer = with_normalizer(std::move(tokenizer), *form);
  return with_added_tokens(std::move(tokenizer), std::move(added.raw), options.allow_special);
}

}  // namespace

std::unique_ptr<Tokenizer> load_tokenizer_json(std::string_view content, const Declarations& declared,
                                               const TokenizerOptions& options,
                                               const std::string& source_model) {
  return read_json(content, [&](const Json& file) {
    try {
      return build_stages(file, declared, options);
    } catch (const UnsupportedPart& refusal) {
      if (source_model.empty()) throw;
      log::debug("trying {}, since {}", source_model, refusal.what());
      return load_source_of(file, source_model, options);
    }
  });
}

}  // namespace tessera
