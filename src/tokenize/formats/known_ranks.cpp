#include "tokenize/formats/known_ranks.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <string>

#include "base/parse_number.h"

namespace tessera {
namespace {

struct KnownRanks {
  std::uint64_t hash;
  Pattern pattern;
  TokenId bos, eos;
  bool adds_bos;
  // A number is the id of the token after it, and the others count on. {0..2} stands for three tokens.
  const char* special_tokens;
};

constexpr KnownRanks kKnownRanks[] = {
    // r50k_base and p50k_base
    {0x2050188AB75C2F81, Pattern::gpt2, 50256, 50256, false, "50256 <|endoftext|>"},
    {0x34DB5FD43F316CAF, Pattern::gpt2, 50256, 50256, false, "50256 <|endoftext|>"},
    // cl100k_base
    {0x235E11C8236ADE48, Pattern::cl100k, 100257, 100257, false,
     "100257 <|endoftext|> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> 100276 <|endofprompt|>"},
    // o200k_base
    {0x1CBFC6DFEF59CD9F, Pattern::o200k, 199999, 199999, false,
     "199999 <|endoftext|> 200018 <|endofprompt|>"},
    // Llama 3
    {0x0FCF1FC59D821E2C, Pattern::llama3, 128000, 128001, true,
     "128000 <|begin_of_text|> <|end_of_text|> <|reserved_special_token_{0..1}|> <|finetune_right_pad_id|> "
     "<|step_id|> <|start_header_id|> <|end_header_id|> <|eom_id|> <|eot_id|> <|python_tag|> <|image|> "
     "<|reserved_special_token_{2..245}|>"},
    // Llama 4
    {0xDB5A4E70E0418710, Pattern::o200k, 200000, 200001, true,
     "200000 <|begin_of_text|> <|end_of_text|> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> "
     "<|header_start|> <|header_end|> <|eom|> <|eot|> <|step|> "
     "<|text_post_train_reserved_special_token_{0..5}|> <|python_start|> <|python_end|> "
     "<|finetune_right_pad|> <|text_post_train_reserved_special_token_{8..68}|> "
     "<|image_start|> <|image_end|> <|vision_reserved_special_token_{0..1}|> <|tile_x_separator|> "
     "<|tile_y_separator|> <|vision_reserved_special_token_{2..5}|> <|image|> "
     "<|vision_reserved_special_token_6|> <|patch|> <|vision_reserved_special_token_{7..1047}|> "
     "<|reasoning_reserved_special_token_{0..7}|> <|reasoning_thinking_start|> <|reasoning_thinking_end|> "
     "<|reserved_special_token_{0..903}|>"},
    // Qwen
    {0x9FC9248C6431EBAA, Pattern::qwen2, 151643, 151643, false,
     "151643 <|endoftext|> <|im_start|> <|im_end|> <|extra_{0..204}|>"},
    // Kimi K2
    {0x3FC82E494905C526, Pattern::kimi, 163584, 163585, false,
     "163584 [BOS] [EOS] <|im_end|> <|im_user|> <|im_assistant|> <|reserved_token_163589|> "
     "<|start_header_id|> <|end_header_id|> <|reserved_token_163592|> [EOT] <|im_system|> "
     "<|tool_calls_section_begin|> <|tool_calls_section_end|> <|tool_call_begin|> "
     "<|tool_call_argument_begin|> <|tool_call_end|> <|reserved_token_163600|> <|im_middle|> "
     "<|reserved_token_{163602..163837}|> [UNK] [PAD]"},
};

std::vector<AddedToken> expand_tokens(const char* list) {
  std::vector<AddedToken> tokens;
  std::istringstream words(list);
  TokenId id = 0;
  for (std::string word; words >> word;) {
    const std::size_t open = word.find('{');
    if (const std::optional<TokenId> number = parse_number<TokenId>(word)) {
      id = *number;
    } else if (open == std::string::npos) {
      tokens.push_back({word, id++});
    } else {
      const int last = std::stoi(word.substr(word.find("..") + 2));
      for (int i = std::stoi(word.substr(open + 1)); i <= last; ++i)
        tokens.push_back(
            {fmt::format("{}{}{}", word.substr(0, open), i, word.substr(word.find('}') + 1)), id++});
    }
  }
  return tokens;
}

}  // namespace

bool describe_known_ranks(std::uint64_t hash, TokenizerSpec& spec) {
  const auto* known = std::ranges::find(kKnownRanks, hash, &KnownRanks::hash);
  if (known == std::end(kKnownRanks)) return false;
  spec.added = expand_tokens(known->special_tokens);
  spec.pre_tokenizers = {step::split_by(known->pattern)};
  spec.bos = known->bos;
  spec.eos = known->eos;
  spec.adds_bos = known->adds_bos;
  return true;
}

}  // namespace tessera
