#include "model/families/families.h"

#include "base/error.h"

namespace tessera {

DecoderConfig read_decoder_config(const ConfigFile& file) {
  // The first GPT-2 checkpoints are older than model_type.
  const std::string type = file.text("model_type", file.find("n_embd") != nullptr ? "gpt2" : "");
  if (type.empty()) fail("no model_type; add \"model_type\": \"gpt2\" if it is one");
  if (type != "gpt2") fail_unsupported(fmt::format("the architecture \"{}\"", type));
  for (const char* name : {"add_cross_attention", "pruned_heads", "quantization_config", "auto_map"}) {
    file.refuse(name);
  }
  DecoderConfig config = gpt2_config(file);

  // Models with a vocabulary of their own often keep GPT-2's 50256 here, which names nothing.
  const auto* bos = file.find("bos_token_id");
  if (bos != nullptr && bos->is_number_unsigned() && *bos < config.vocabulary) {
    config.bos_token = bos->get<std::uint32_t>();
  }
  return config;
}

}  // namespace tessera
