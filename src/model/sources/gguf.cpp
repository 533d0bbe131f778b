#include <memory>

#include "base/error.h"
#include "model/sources/sources.h"

namespace tessera {

Weights read_gguf_weights(const GgufFile& file) {
  const std::string& path = file.name();
  const std::int64_t parts = with_place(path, [&] { return file.integer("split.count").value_or(1); });
  const auto ending = [&](std::int64_t part) { return fmt::format("-{:05}-of-{:05}.gguf", part, parts); };
  if (parts > 1 && !path.ends_with(ending(1))) {
    fail("{}: is one of {} parts of a model; give them names that end in {} and so on", path, parts,
         ending(1));
  }

  Weights weights(path, "the metadata");
  const auto add_part = [&](const std::shared_ptr<const GgufFile>& part) {
    weights.add_file(part->name());
    for (const std::string& name : part->tensor_names())
      weights.add(name, {[part, name] { return part->tensor(name); }});
  };
  add_part(std::make_shared<GgufFile>(file));
  for (std::int64_t part = 2; part <= parts; ++part)
    add_part(std::make_shared<GgufFile>(path.substr(0, path.size() - ending(1).size()) + ending(part)));
  if (parts <= 1 && file.tensor_names().empty()) {
    fail("{}: has no weights; give a whole model, or use this file as {}", path, setting("tokenizer"));
  }
  return weights;
}

}  // namespace tessera
