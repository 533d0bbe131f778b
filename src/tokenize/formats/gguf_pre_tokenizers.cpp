#include "tokenize/formats/gguf_pre_tokenizers.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/words.h"

namespace tessera {
namespace {

struct GgufPattern {
  std::string_view names;
  Pattern pattern;
  bool ignores_merges = false;
  bool adds_bos = false;  // unless the file says otherwise
};

constexpr GgufPattern kGgufPatterns[] = {
    {"gpt-2 phi-2 mpt olmo roberta-bpe jais exaone4 trillion granite-docling mellum", Pattern::gpt2},
    {"smollm starcoder refact command-r codeshell exaone minerva-7b", Pattern::smollm},
    {"llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2", Pattern::llama3, true, true},
    {"glm4 glm5", Pattern::llama3, true},
    {"dbrx smaug-bpe chatglm-bpe", Pattern::llama3},
    {"qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan solar-open grok-2", Pattern::qwen2},
    {"qwen35", Pattern::qwen35},
    {"gpt-4o llama4 minimax-m2", Pattern::o200k},
    {"tekken pixtral", Pattern::tekken, true, true},
    {"kimi-k2", Pattern::kimi},
    {"deepseek-v3 hunyuan-dense", Pattern::deepseek},
};

// The letters that have a case, as DeepSeek LLM lists them.
constexpr std::string_view kDeepSeekWord =
    R"(\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293})"
    R"(\x{295}-\x{2AF}\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C})"
    R"(\x{38E}-\x{3A1}\x{3A3}-\x{3F5}\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5})"
    R"(\x{13A0}-\x{13F5}\x{13F8}-\x{13FD}\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B})"
    R"(\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15}\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45})"
    R"(\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}-\x{1FB4})"
    R"(\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB})"
    R"(\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115})"
    R"(\x{2119}-\x{211D}\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139})"
    R"(\x{213C}-\x{213F}\x{2145}-\x{2149}\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4})"
    R"(\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}\x{A680}-\x{A69B}\x{A722}-\x{A76F})"
    R"(\x{A771}-\x{A787}\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}\x{FB13}-\x{FB17})"
    R"(\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB})"
    R"(\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+)";

// These have no vector code. Each regex divides the pieces of the one before.
std::vector<std::string_view> regexes_named(std::string_view name) {
  constexpr std::string_view kLineBreak = R"([\r\n])", kThreeDigits = "[0-9]{3}";
  constexpr std::string_view kAsian = R"([\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}]+)";
  constexpr std::string_view kSigns =
      R"(\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+)";
  const std::string_view gpt2 = regex_of(Pattern::gpt2);
  if (name == "deepseek-llm") return {kLineBreak, kDeepSeekWord, kSigns, R"(\s+$)", kAsian, R"(\p{N}+)"};
  if (name == "deepseek-coder") return {kLineBreak, R"(\s?\p{L}+)", R"(\s?\p{P}+)", kAsian, R"(\p{N})"};
  if (name == "falcon") return {R"([\p{P}$+<=>^~|`]+)", gpt2, kThreeDigits};
  return {};
}

}  // namespace

bool set_gguf_pre_tokenizer(std::string_view name, TokenizerSpec& spec) {
  for (const GgufPattern& known : kGgufPatterns) {
    if (!has_word(known.names, name)) continue;
    for (RegexSplit& split : splits_of(known.pattern)) spec.pre_tokenizers.emplace_back(std::move(split));
    spec.model.ignore_merges = known.ignores_merges;
    spec.adds_bos = known.adds_bos;
  }
  for (const std::string_view regex : regexes_named(name))
    spec.pre_tokenizers.emplace_back(RegexSplit{std::string(regex)});
  return !spec.pre_tokenizers.empty();
}

}  // namespace tessera
