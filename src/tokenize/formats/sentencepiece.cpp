// SentencePiece's .model files. The library does not give out a model's settings or its pieces' types, so the
// few fields of the protocol buffer that matter are read here.
#include <sentencepiece_processor.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "tokenize/formats/formats.h"
#include "tokenize/models/models.h"
#include "tokenize/normalize/charsmap.h"
#include "tokenize/normalize/normalizer.h"
#include "tokenize/token_index.h"

namespace tessera {
namespace {

[[noreturn]] void refuse_model() {
  fail("not a whole SentencePiece model; give a .model, tokenizer.json or .tiktoken file");
}

struct ProtoField {
  std::uint64_t number;
  std::uint64_t value;  // of a number
  std::string_view bytes;
};

template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  const auto take = [&](std::uint64_t size) {
    if (size > message.size()) refuse_model();
    return std::exchange(message, message.substr(size)).substr(0, size);
  };
  const auto take_varint = [&] {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1).front());
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    refuse_model();
  };
  enum WireType : std::uint8_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };
  while (!message.empty()) {
    const std::uint64_t tag = take_varint();
    ProtoField field{tag >> 3};
    switch (tag & 7) {
      case varint:
        field.value = take_varint();
        break;
      case sized:
        field.bytes = take(take_varint());
        break;
      case fixed32:
      case fixed64:
        take((tag & 7) == fixed32 ? 4 : 8).copy(reinterpret_cast<char*>(&field.value), sizeof field.value);
        break;
      default:
        refuse_model();
    }
    visit(field);
  }
}

// The numbers and the defaults are those of sentencepiece_model.proto.
struct ModelProto {
  enum Algorithm : std::uint8_t { unigram = 1, bpe = 2 };
  enum PieceType : std::uint8_t {
    normal = 1,
    unknown = 2,
    control = 3,
    user_defined = 4,
    unused = 5,
    byte = 6
  };

  ModelSpec model;
  std::vector<std::uint64_t> types;
  std::uint64_t algorithm = unigram;
  std::string_view bos = "<s>", eos = "</s>", pad = "<pad>";
  step::SentencePieceNormalizer normalizer;
  bool marks_word_ends = false;
  bool escapes_spaces = true;

  explicit ModelProto(std::string_view content) {
    for_each_field(content, [&](const ProtoField& field) {
      if (field.number == 1) read_piece(field.bytes);
      if (field.number == 2) read_trainer_spec(field.bytes);
      if (field.number == 3) read_normalizer_spec(field.bytes);
    });
  }

  void read_piece(std::string_view message) {
    std::string_view text;
    double& score = model.scores.emplace_back(0);
    std::uint64_t& type = types.emplace_back(normal);
    for_each_field(message, [&](const ProtoField& field) {
      if (field.number == 1) text = field.bytes;
      if (field.number == 2) score = std::bit_cast<float>(static_cast<std::uint32_t>(field.value));
      if (field.number == 3) type = field.value;
    });
    const auto id = static_cast<TokenId>(model.tokens.size());
    model.tokens.set(
        id, text, type == unknown || type == control || type == byte ? TokenKind::special : TokenKind::text);
    if (type == unknown) model.unknown = id;
    if (type == user_defined) model.user_defined.push_back(id);
  }

  void read_trainer_spec(std::string_view message) {
    for_each_field(message, [&](const ProtoField& field) {
      if (field.number == 3) algorithm = field.value;
      if (field.number == 24) marks_word_ends = field.value != 0;
      if (field.number == 35) model.byte_fallback = field.value != 0;
      if (field.number == 46 && !field.bytes.empty()) bos = field.bytes;
      if (field.number == 47 && !field.bytes.empty()) eos = field.bytes;
      if (field.number == 48 && !field.bytes.empty()) pad = field.bytes;
    });
  }

  void read_normalizer_spec(std::string_view message) {
    for_each_field(message, [&](const ProtoField& field) {
      if (field.number == 2) normalizer.charsmap = field.bytes;
      if (field.number == 3) normalizer.add_dummy_prefix = field.value != 0;
      if (field.number == 4) normalizer.remove_extra_whitespaces = field.value != 0;
      if (field.number == 5) escapes_spaces = field.value != 0;
    });
  }
};

// Whether our normalizers, which work one after another, do what the library does in its one pass.
bool normalizes_alike(const ModelProto& proto) {
  const auto& [charsmap, adds_prefix, removes_spaces] = proto.normalizer;
  if (proto.marks_word_ends || !proto.escapes_spaces) return false;
  if (charsmap.empty()) return true;
  // The library keeps user-defined pieces from the charsmap, and the two spaces in a replacement from being
  // merged. It also gives a prefix to a text that the charsmap removes whole.
  const auto map = std::make_unique<Charsmap>(charsmap);
  return proto.model.user_defined.empty() &&
         (removes_spaces ? map->replacements().find("  ") == std::string_view::npos : !adds_prefix);
}

bool encodes_alike(const ModelProto& proto, const TokenIndex& index, TokenId id) {
  const std::string_view text = proto.model.tokens.bytes(id);
  const double score = proto.model.scores[id];
  const bool is_plain =
      !text.empty() && utf8::find_invalid(text) == text.npos && text.find('\0') == text.npos;
  const bool is_within_limits = text.size() <= kMaxModelTokenBytes && std::abs(score) <= kMaxScore;
  if (!is_plain || !is_within_limits) return false;
  switch (proto.types[id]) {
    case ModelProto::normal:
      break;
    case ModelProto::user_defined:
      return proto.algorithm == ModelProto::bpe && text.find(' ') == text.npos;
    case ModelProto::byte:
      return proto.model.byte_fallback && fallback_byte(text);
    case ModelProto::unknown:
    case ModelProto::control:
      return utf8::decode(text, 0).size < text.size();  // one character would be found in the text
    default:
      return false;
  }
  // Words must be solved on their own, with scores too small to carry the sum far within one.
  if (proto.algorithm == ModelProto::unigram)
    return text.find(kSpaceMark, 1) == text.npos && std::abs(score) < 500;
  // The library merges strings, so a character with no piece of its own could be part of one.
  for (std::size_t at = 0; at < text.size(); at += utf8::decode(text, at).size) {
    if (!index.find(text.substr(at, utf8::decode(text, at).size))) return false;
  }
  return true;
}

// Whether our own models are sure to give the library's ids. That is not so for a file which it would refuse.
bool suits_fast_path(const ModelProto& proto, const TokenIndex& index) {
  const std::size_t size = proto.types.size();
  const bool is_sound =
      index.size() == size && std::ranges::count(proto.types, ModelProto::unknown) == 1 &&
      (!proto.model.byte_fallback || std::ranges::count(proto.types, ModelProto::byte) == 256);
  if (!is_sound || (proto.algorithm != ModelProto::unigram && proto.algorithm != ModelProto::bpe))
    return false;
  for (TokenId id = 0; id < size; ++id) {
    if (!encodes_alike(proto, index, id)) return false;
  }
  return index.find(kSpaceMark) && normalizes_alike(proto);
}

}  // namespace

TokenizerSpec read_sentencepiece(std::string_view content) {
  using Kind = ModelSpec::Kind;
  ModelProto proto(content);
  ModelSpec& model = proto.model;
  const TokenIndex index(model.tokens);
  model.kind = proto.algorithm == ModelProto::bpe       ? Kind::scored_bpe
               : proto.algorithm == ModelProto::unigram ? Kind::float_unigram
                                                        : Kind::sentencepiece;
  if (!suits_fast_path(proto, index)) {
    const auto library = std::make_shared<sentencepiece::SentencePieceProcessor>();
    if (!library->LoadFromSerializedProto({content.data(), content.size()}).ok()) refuse_model();
    model.library = library;
  }

  TokenizerSpec spec{.normalizers = {proto.normalizer}};
  spec.decoder = {.kind = DecoderSpec::Kind::sentencepiece,
                  .strips_first_space = proto.normalizer.add_dummy_prefix && !proto.marks_word_ends,
                  .byte_fallback = model.byte_fallback};
  for (TokenId id = 0; id < proto.types.size(); ++id) {
    if (proto.types[id] != ModelProto::control && proto.types[id] != ModelProto::unknown) continue;
    const std::string_view text = model.tokens.bytes(id);
    spec.added.push_back({std::string(text), id});
    if (proto.types[id] == ModelProto::control && text == proto.bos) spec.bos = id;
    if (proto.types[id] == ModelProto::control && text == proto.eos) spec.eos = id;
    if (proto.types[id] == ModelProto::control && text == proto.pad) spec.pad = id;
  }
  spec.model = std::move(model);
  return spec;
}

}  // namespace tessera
