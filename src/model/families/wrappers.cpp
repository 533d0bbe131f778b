// Multimodal checkpoints. Their text model runs, and text does not pass through their other towers.
#include <map>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {

ConfigFile text_model_of(const ConfigFile& file) {
  static const std::map<std::string, std::string> kTextTypes = {
      {"gemma3", "gemma3_text"},     {"gemma4", "gemma4_text"},
      {"mistral3", "mistral"},       {"qwen2_5_vl", "qwen2_5_vl_text"},
      {"qwen3_5", "qwen3_5_text"},   {"qwen3_5_moe", "qwen3_5_moe_text"},
      {"qwen3_vl", "qwen3_vl_text"}, {"qwen3_vl_moe", "qwen3_vl_moe_text"}};
  const std::string type = file.text("model_type", "");
  if (!kTextTypes.contains(type)) return file;

  // The first checkpoints of Qwen2.5-VL have the text model's fields at the top.
  if (!file.has("text_config") && type != "qwen2_5_vl") fail("text_config is missing; add it");
  const ConfigFile inner = file.has("text_config") ? file.section("text_config") : file;
  Json text = inner.json();
  text["model_type"] = type == "mistral3" ? inner.text("model_type", "mistral") : kTextTypes.at(type);
  for (const char* name : {"auto_map", "transformers_weights"}) {
    if (file.has(name)) text[name] = *file.find(name);
  }
  if (!inner.has("bos_token_id") && file.has("bos_token_id"))
    text["bos_token_id"] = *file.find("bos_token_id");
  if (file.flag("tie_word_embeddings", !type.starts_with("qwen"))) text["tie_word_embeddings"] = true;

  // transformers follows these two only in a text model that stands alone.
  if (type == "gemma3") inner.refuse({"final_logit_softcapping"});
  if (text["model_type"] == "mistral") text.erase("layer_types");
  return ConfigFile(text);
}

}  // namespace tessera
