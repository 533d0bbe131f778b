#include "model/model.h"

#include <algorithm>

#include "model/checkpoint.h"

namespace tessera {

std::unique_ptr<Model> open_model(const std::string& name, Precision precision, const std::string& base) {
  return open_decoder(open_checkpoint(name, base), precision);
}

std::unique_ptr<Decoder> open_decoder(Checkpoint checkpoint, Precision precision) {
  auto [config, weights, tokenizer_homes, path] = std::move(checkpoint);
  std::size_t short_context = SIZE_MAX;
  for (const LayerSpec& layer : config.layers) {
    if (const auto* attention = std::get_if<AttentionSpec>(&layer.mixer))
      short_context = std::min(short_context, attention->rope.short_context);
  }
  ModelInfo info{.path = path,
                 .tokenizer_homes = std::move(tokenizer_homes),
                 .files = weights.files(),
                 .indexes = weights.indexes(),
                 .vocabulary = config.vocabulary,
                 .positions = config.positions,
                 .default_window = std::min({config.positions, config.max_default_window, short_context}),
                 .bos_token = config.bos_token,
                 .logit_softcap = config.logit_softcap,
                 .short_context = short_context,
                 .also_quantizes = config.also_quantizes};
  return std::make_unique<Decoder>(std::move(info), config, weights, precision);
}

}  // namespace tessera
