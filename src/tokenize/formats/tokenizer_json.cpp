// Hugging Face's tokenizer.json.
#include <unordered_map>

#include "tokenize/formats/model_json.h"
#include "tokenize/formats/steps_json.h"
#include "tokenize/token_index.h"

namespace tessera {
namespace {

// Older files do not name their model's type.
std::string model_type(const Json& model) {
  if (model.contains("type")) return model.at("type").get<std::string>();
  return model.contains("merges") ? "BPE" : field(model, "vocab").is_array() ? "Unigram" : "WordPiece";
}

std::optional<TokenId> read_unknown_token(const Json& settings, const TokenIndex& index, bool is_byte_level) {
  const Json& name = field(settings, "unk_token");
  if (name.is_null()) return std::nullopt;
  const std::optional<TokenId> id = index.find(name.get<std::string>());
  if (!id && !is_byte_level)
    fail("the unk_token {} is not in the vocabulary; check the file", name.get<std::string>());
  return id.value_or(0);
}

void read_model_settings(const Json& settings, const TokenIndex& index, bool is_byte_level,
                         ModelSpec& model) {
  using enum ModelSpec::Kind;
  const std::string type = model_type(settings);
  if (type != "BPE" && type != "Unigram" && type != "WordPiece") refuse_part("model", type);
  if (type != "BPE" && is_byte_level) refuse_part("model", type + " after ByteLevel");
  if (settings.at("vocab").is_array() != (type == "Unigram"))
    fail("the vocabulary is not that of a {} model; check the file", type);
  model.byte_fallback = flag(settings, "byte_fallback");
  model.unknown = read_unknown_token(settings, index, is_byte_level);

  if (type == "Unigram") {
    model.kind = unigram;
    if (!field(settings, "unk_id").is_null()) model.unknown = token_id(settings.at("unk_id"));
    if (model.unknown && !model.tokens.contains(*model.unknown))
      fail("the unk_id is not in the vocabulary; check the file");
  } else if (type == "WordPiece") {
    model.kind = wordpiece;
    model.continuation_prefix = settings.value("continuing_subword_prefix", model.continuation_prefix);
    model.max_word_characters = settings.value("max_input_chars_per_word", model.max_word_characters);
  } else {
    for (const char* name : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
      const Json& value = field(settings, name);
      if (!value.is_null() && value != 0 && value != false && value != Json(""))
        refuse_part("BPE setting", name);
    }
    if (is_byte_level && model.byte_fallback) refuse_part("BPE setting", "byte_fallback after ByteLevel");
    if (!settings.contains("merges")) fail("the BPE has no merges; check the file");
    model.kind = is_byte_level ? byte_level_bpe : character_bpe;
    model.fuse_unknown = flag(settings, "fuse_unk");
    model.ignore_merges = flag(settings, "ignore_merges");
  }
}

void read_added_tokens(const Json& list, const TokenIndex& index, TokenizerSpec& spec) {
  // The reference ignores the ids in this list: a token has its id in the model, or else the next one.
  TokenId next_id = spec.model.scores.empty() ? index.size() : spec.model.scores.size();
  // One that is listed again keeps its id, and takes the later settings.
  std::unordered_map<std::string, std::size_t> places;
  for (const Json& entry : list) {
    const auto text = entry.at("content").get<std::string>();
    if (text.empty()) continue;
    const std::optional<TokenId> in_model = index.find(text);
    const auto [place, is_new] = places.emplace(text, spec.added.size());
    AddedToken& token = is_new ? spec.added.emplace_back() : spec.added[place->second];
    const TokenId id = !is_new ? token.id : in_model ? *in_model : next_id++;
    if (!in_model && spec.model.tokens.contains(id))
      fail("added token {} gets id {}, which is in use; check the file", text, id);
    const bool special = flag(entry, "special");
    token = {text,
             id,
             special,
             flag(entry, "lstrip"),
             flag(entry, "rstrip"),
             flag(entry, "normalized", !special),
             flag(entry, "single_word")};
  }
}

void read_known_id(const Json& number, const TokenizerSpec& spec, std::optional<TokenId>& token) {
  if (const TokenId id = token_id(number); spec.has_id(id)) token = id;
}

// The tokens that the post-processor would put around a text.
void read_post_processor(const Json& part, TokenizerSpec& spec) {
  for (const Json* step : steps_of(part, "processors")) {
    if (step->contains("cls")) read_known_id(step->at("cls").at(1), spec, spec.bos);
    if (step->contains("sep")) read_known_id(step->at("sep").at(1), spec, spec.eos);
    // A template's table says which id each of its names stands for.
    const auto read_item = [&](const Json& item, std::optional<TokenId>& token) {
      if (!item.contains("SpecialToken")) return;
      const auto name = item.at("SpecialToken").at("id").get<std::string>();
      const Json& ids = field(field(field(*step, "special_tokens"), name), "ids");
      if (const std::optional<TokenId> id = spec.find(name)) token = id;
      if (!ids.empty()) read_known_id(ids.front(), spec, token);
    };
    const Json& single = field(*step, "single");
    if (single.empty()) continue;
    read_item(single.front(), spec.bos);
    read_item(single.back(), spec.eos);
  }
  spec.adds_bos = spec.bos.has_value();
}

}  // namespace

TokenizerSpec read_tokenizer_json(PaddedText content) {
  TokenizerSpec spec;
  read_model_json(content, [&](const Json& file, ModelSpec model,
                               std::span<const byte_level::SpelledMerge> merges) {
    if (!field(file, "model").is_object())
      fail("no \"model\", so this is no tokenizer.json; for vocab.json and merges.txt, give their folder");
    spec.model = std::move(model);
    spec.normalizers = read_normalizer(field(file, "normalizer"));
    spec.pre_tokenizers = read_pre_tokenizer(field(file, "pre_tokenizer"));
    const bool is_byte_level = ends_with_byte_level(field(file, "pre_tokenizer"));
    const TokenIndex index(spec.model.tokens);
    read_model_settings(file.at("model"), index, is_byte_level, spec.model);
    if (!is_byte_level) spec.decoder = read_decoder(field(file, "decoder"));
    spec.model.merges = number_merges(index, merges);
    read_added_tokens(field(file, "added_tokens"), index, spec);
    read_post_processor(field(file, "post_processor"), spec);
    if (const Json& pad = field(field(file, "padding"), "pad_id"); !pad.is_null())
      read_known_id(pad, spec, spec.pad);
  });
  return spec;
}

}  // namespace tessera
