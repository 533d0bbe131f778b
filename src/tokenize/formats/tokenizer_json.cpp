// Hugging Face's tokenizer.json, for byte-level BPE.
#include <algorithm>
#include <cctype>

#include "tokenize/formats/files.h"
#include "tokenize/formats/json_fields.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxSteps = 32;

[[noreturn]] void refuse(std::string_view part, std::string_view name) {
  fail("the {} {} is not supported; give a byte-level BPE, or the SentencePiece .model if there is one", part,
       name);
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

ModelSpec read_model(const Json& model) {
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
  ModelSpec bpe = read_byte_level_model(model.at("vocab"), merges);
  bpe.ignore_merges = flag(model, "ignore_merges");
  if (!field(model, "unk_token").is_null()) bpe.unknown = 0;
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

RegexSplit read_split(const Json& step) {
  constexpr std::string_view kBehaviors[] = {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext",
                                             "Contiguous"};
  const auto behavior = step.at("behavior").get<std::string>();
  const auto* found = std::ranges::find(kBehaviors, behavior);
  if (found == std::end(kBehaviors)) refuse("Split behavior", behavior);
  const Json& pattern = step.at("pattern");
  return {pattern.contains("Regex") ? pattern.at("Regex").get<std::string>()
                                    : regex_of_literal(pattern.at("String").get<std::string>()),
          Dialect::oniguruma, static_cast<Delimiters>(found - kBehaviors), flag(step, "invert")};
}

std::vector<step::PreTokenizer> read_pre_tokenizer(const Json& part) {
  std::vector<step::PreTokenizer> steps;
  bool is_byte_level = false;
  for (const Json* step : steps_of(part, "pretokenizers")) {
    const std::string type = type_of(*step);
    // A later step would see GPT-2's spelling of the bytes, not the text.
    if (is_byte_level) refuse("pre-tokenizer", type + " after ByteLevel");
    if (type == "Split") {
      steps.emplace_back(read_split(*step));
    } else if (type == "Digits") {
      steps.emplace_back(step::Digits{flag(*step, "individual_digits")});
    } else if (type == "ByteLevel") {
      is_byte_level = true;
      if (flag(*step, "add_prefix_space", true)) steps.emplace_back(step::PrefixSpace{});
      if (flag(*step, "use_regex", true)) steps.emplace_back(step::split_by(Pattern::gpt2));
    } else {
      refuse("pre-tokenizer", type);
    }
  }
  if (!is_byte_level) refuse("model", "BPE without a ByteLevel pre-tokenizer");
  return steps;
}

std::vector<step::Normalizer> read_normalizer(const Json& part) {
  std::vector<step::Normalizer> steps;
  for (const Json* step : steps_of(part, "normalizers")) {
    const std::string type = type_of(*step);
    if (type != "NFC" && type != "NFKC") refuse("normalizer", type);
    steps.push_back(type == "NFC" ? step::NormalForm::nfc : step::NormalForm::nfkc);
  }
  return steps;
}

AddedToken read_added_token(const Json& entry) {
  const bool special = flag(entry, "special");
  return {entry.at("content").get<std::string>(),
          entry.contains("id") ? token_id(entry.at("id")) : 0,
          special,
          flag(entry, "lstrip"),
          flag(entry, "rstrip"),
          flag(entry, "normalized", !special),
          flag(entry, "single_word")};
}

void read_added_tokens(const Json& file, TokenizerSpec& spec) {
  const Json& vocab = file.at("model").at("vocab");
  // The reference ignores the ids in this list: a token has its id in the model, or else the next one.
  TokenId next_id = vocab.size();
  for (const Json& entry : field(file, "added_tokens")) {
    AddedToken token = read_added_token(entry);
    if (token.text.empty()) continue;
    const bool in_model = vocab.contains(token.text);
    token.id = in_model ? token_id(vocab.at(token.text)) : next_id++;
    if (!in_model && spec.model.tokens.contains(token.id))
      fail("added token {} gets id {}, which is in use; check the file", token.text, token.id);
    spec.added.push_back(std::move(token));
  }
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

// The SentencePiece model that the file was converted from, unless that changed the ids.
TokenizerSpec read_source_of(const Json& file, const std::string& model_path) {
  TokenizerSpec spec = read_tokenizer_file(model_path, read_sentencepiece);
  const Json& vocab = file.at("model").at("vocab");
  std::size_t index = 0;
  // Unigram models list [piece, score]; BPE models map piece to id.
  for (const auto& [key, value] : vocab.items()) {
    const std::size_t id = vocab.is_array() ? index++ : token_id(value);
    const std::string piece = vocab.is_array() ? value.at(0).get<std::string>() : key;
    if (id < spec.model.tokens.size() && !piece.starts_with('<') &&
        spec.model.tokens.bytes(id) != spaces_restored(piece))
      fail("its SentencePiece model numbers the tokens differently; for that model's own ids give {}",
           setting("tokenizer", model_path));
  }
  std::vector<AddedToken> added;
  for (const Json& entry : field(file, "added_tokens")) added.push_back(read_added_token(entry));
  spec.added.insert(spec.added.begin(), added.begin(), added.end());
  return spec;
}

}  // namespace

TokenizerSpec read_tokenizer_json(std::string_view content, const Declarations& declared,
                                  const std::string& source_model) {
  return read_json(content, [&](const Json& file) {
    if (!field(file, "model").is_object())
      fail("no \"model\", so this is no tokenizer.json; for vocab.json and merges.txt, give their folder");
    const auto is_byte_level = [](const Json* step) { return type_of(*step) == "ByteLevel"; };
    if (!source_model.empty() &&
        std::ranges::none_of(steps_of(field(file, "pre_tokenizer"), "pretokenizers"), is_byte_level))
      return read_source_of(file, source_model);
    if (const std::string type = model_type(file.at("model")); type != "BPE") refuse("model", type);
    TokenizerSpec spec{.normalizers = read_normalizer(field(file, "normalizer")),
                       .pre_tokenizers = read_pre_tokenizer(field(file, "pre_tokenizer")),
                       .model = read_model(file.at("model"))};
    read_added_tokens(file, spec);
    read_post_processor(field(file, "post_processor")).apply_to(spec);
    declared.apply_to(spec);
    return spec;
  });
}

}  // namespace tessera
