#include <filesystem>
#include <memory>
#include <set>

#include "base/error.h"
#include "model/sources/sources.h"
#include "tensor/scaling.h"

namespace tessera {
namespace {

// A matrix of NVFP4 or FP8 may have a scale of its own, or one for each expert. Gemma 4's router reads those
// of ffn_down_exps, to the same effect.
void join_scale(const std::string& module, bool is_gemma4, Weights& weights) {
  if (!weights.contains(module + ".weight")) return;
  Tensor weight = weights.peek(module + ".weight");
  if ((weight.type != ElementType::nvfp4 && weight.type != ElementType::f8_e4m3) || weight.shape.size() < 2 ||
      weight.count() == 0)
    return;
  weights.leave_out(module + ".input_scale");
  if (!weights.contains(module + ".scale") || (is_gemma4 && module.ends_with("ffn_down_exps"))) return;
  adjust(weight, Operation::multiply, weights.peek(module + ".scale"), {});
  weights.replace(module + ".weight", {[weight] { return Tensor(weight); }});
  weights.leave_out(module + ".scale");
}

}  // namespace

Weights read_gguf_weights(const GgufFile& file, std::vector<std::string>& also_quantizes) {
  const std::string& path = file.name();
  const std::int64_t parts = with_place(path, [&] { return file.integer("split.count").value_or(1); });
  const auto ending = [&](std::int64_t part) { return fmt::format("-{:05}-of-{:05}.gguf", part, parts); };
  if (parts > 1 && !path.ends_with(ending(1))) {
    fail("{}: is one of {} parts of a model; give them names that end in {} and so on", path, parts,
         ending(1));
  }

  Weights weights(path, "the metadata");
  std::set<std::string> scaled_modules;
  const auto add_part = [&](const std::shared_ptr<const GgufFile>& part) {
    weights.add_file(part->name());
    for (const std::string& name : part->tensor_names()) {
      weights.add(name, {[part, name] { return part->tensor(name); }});
      if (name.ends_with(".input_scale")) also_quantizes = {"activations"};
      if (name.ends_with(".scale") || name.ends_with(".input_scale"))
        scaled_modules.insert(name.substr(0, name.rfind('.')));
    }
  };
  add_part(std::make_shared<GgufFile>(file));
  for (std::int64_t part = 2; part <= parts; ++part) {
    const std::string next = path.substr(0, path.size() - ending(1).size()) + ending(part);
    if (std::error_code absent; !std::filesystem::exists(next, absent))
      fail("{}: this part of the model is missing; download all {} into one folder", next, parts);
    add_part(std::make_shared<GgufFile>(next));
  }
  if (parts <= 1 && file.tensor_names().empty()) {
    fail("{}: has no weights; give a whole model, or use this file as {}", path, setting("tokenizer"));
  }
  const bool is_gemma4 = with_place(path, [&] { return file.text("general.architecture") == "gemma4"; });
  for (const std::string& module : scaled_modules) join_scale(module, is_gemma4, weights);
  return weights;
}

}  // namespace tessera
