// Choices that make a sound SentencePiece model, and a text for it. Our ids must be the library's. The
// reading of damaged models is the work of tokenizers.cpp.
#include <sentencepiece_processor.h>

#include <set>

#include "fuzz/encoding.h"
#include "tokenize/formats/formats.h"

namespace tessera::fuzz {
namespace {

std::string sized_field(int number, std::string_view body) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(body.size())}.append(body);
}

std::string piece_field(std::string_view text, float score, char type) {
  const std::string score_bytes(reinterpret_cast<const char*>(&score), sizeof score);
  return sized_field(1, sized_field(1, text) + '\x15' + score_bytes + '\x18' + type);
}

std::string model_of(Input& input) {
  constexpr std::string_view kCharacters[] = {"▁", "a", "b", "é"};
  constexpr char kNormal = 1, kUnknown = 2, kUserDefined = 4, kByte = 6;
  const bool is_bpe = input.flag(), has_bytes = input.flag();
  std::set<std::string> texts(std::begin(kCharacters), std::end(kCharacters));
  for (std::size_t i = input.choose(24); i > 0; --i) {
    std::string text(kCharacters[input.choose(4)]);
    for (std::size_t more = input.choose(3) + 1; more > 0; --more)
      text += kCharacters[is_bpe ? input.choose(4) : input.choose(3) + 1];
    texts.insert(text);
  }
  std::string model = piece_field("<unk>", 0, kUnknown);
  for (const std::string& text : texts) {
    const float score = -1.1F * static_cast<float>(input.choose(6) + 1);
    model += piece_field(text, score, input.choose(64) == 1 ? kUserDefined : kNormal);
  }
  for (int byte = 0; has_bytes && byte < 256; ++byte)
    model += piece_field(fmt::format("<0x{:02X}>", byte), 0, kByte);
  // The algorithm and byte_fallback, then add_dummy_prefix and remove_extra_whitespaces.
  model += sized_field(
      2, std::string{'\x18', static_cast<char>(1 + is_bpe), '\x98', 2, static_cast<char>(has_bytes)});
  return model + sized_field(3, std::string{'\x18', static_cast<char>(input.flag()), '\x20',
                                            static_cast<char>(input.flag())});
}

}  // namespace

void sentencepiece_models(Input input) {
  constexpr std::string_view kAtoms[] = {" ", " ", "a", "a", "b", "b", "é", "▁", "猫", "\xff"};
  const std::string model = model_of(input);
  std::string text;
  while (!input.rest().empty()) text += kAtoms[input.choose(std::size(kAtoms))];

  sentencepiece::SentencePieceProcessor library;
  expect(library.LoadFromSerializedProto(model).ok(), "the library takes the model");
  const auto tokenizer = build_tokenizer(read_sentencepiece(model), false);
  expect(std::ranges::equal(tokenizer->make_encoder()->ids_of(text), library.EncodeAsIds(text), {}, {},
                            [](int id) { return static_cast<TokenId>(id); }),
         "the ids are the library's");
  check_encoding(*tokenizer, text);
}

}  // namespace tessera::fuzz
