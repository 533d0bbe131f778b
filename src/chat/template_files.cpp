#include "chat/template_files.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/json.h"
#include "base/output_path.h"
#include "base/utf8.h"
#include "jinja/template.h"
#include "tensor/gguf.h"

namespace tessera::chat {
namespace {

namespace fs = std::filesystem;

constexpr const char* kJinjaFile = "chat_template.jinja";
constexpr const char* kToolUseFile = "additional_chat_templates/tool_use.jinja";
constexpr const char* kProcessorFile = "chat_template.json";
constexpr const char* kConfigFile = "tokenizer_config.json";
constexpr const char* kTokensFile = "special_tokens_map.json";

std::optional<fs::path> folder_of(const fs::path& path) {
  if (std::error_code absent; fs::is_directory(path, absent)) return path;
  if (path.filename() == "tokenizer.json") return path.parent_path();
  return std::nullopt;
}

TemplateSource read_jinja(const fs::path& path) {
  const MappedFile file(path, jinja::kMaxSourceBytes);
  return {file.name(), std::string(utf8::without_byte_order_mark(file.bytes()))};
}

// One template, a list of names and templates, or an object of them.
void take_templates(const Json& config, const std::string& place, TemplateFiles& found) {
  const Json& value = field(config, "chat_template");
  if (value.is_null()) return;
  if (value.is_string()) {
    found.templates["default"] = {place + ": chat_template", value.get<std::string>()};
    return;
  }
  for (const auto& each : value.items()) {
    const std::string name = value.is_array() ? each.value().at("name").get<std::string>() : each.key();
    const Json& text = value.is_array() ? each.value().at("template") : each.value();
    found.templates[name] = {fmt::format("{}: chat_template {}", place, name), text.get<std::string>()};
  }
}

void take_tokens(const Json& config, TemplateFiles& found) {
  if (!config.is_object()) return;
  for (const auto& each : config.items()) {
    if (!each.key().ends_with("_token")) continue;
    const Json& text = each.value().is_object() ? field(each.value(), "content") : each.value();
    if (text.is_string() || text.is_null())
      found.tokens[each.key()] = text.is_null() ? "" : text.get<std::string>();
  }
}

// Returns whether the config is recent enough to make special_tokens_map.json stale.
bool read_config(const fs::path& path, TemplateFiles& found) {
  return read_json_file(path, [&](const Json& config) {
    take_templates(config, path, found);
    take_tokens(config, found);
    take_tokens(field(config, "extra_special_tokens"), found);
    return config.contains("added_tokens_decoder");
  });
}

// In transformers' order: Jinja files replace the config's templates, and a processor's is the last resort.
TemplateFiles read_folder(const fs::path& folder) {
  TemplateFiles found;
  const bool is_recent = is_plain_file(folder / kConfigFile) && read_config(folder / kConfigFile, found);
  if (!is_recent && is_plain_file(folder / kTokensFile)) read_config(folder / kTokensFile, found);
  if (is_plain_file(folder / kJinjaFile)) found.templates = {{"default", read_jinja(folder / kJinjaFile)}};
  if (is_plain_file(folder / kToolUseFile)) found.templates["tool_use"] = read_jinja(folder / kToolUseFile);
  if (found.templates.empty() && is_plain_file(folder / kProcessorFile))
    read_config(folder / kProcessorFile, found);
  return found;
}

TemplateFiles read_gguf(const std::string& path) {
  const GgufFile file(path);
  return with_place(file.name(), [&] {
    TemplateFiles found;
    for (const std::string name : {"default", "tool_use"}) {
      const std::string key =
          name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name;
      if (const auto text = file.text(key))
        found.templates[name] = {fmt::format("{}: {}", file.name(), key), std::string(*text)};
    }
    constexpr const char* kTokensKey = "tokenizer.ggml.tokens";
    if (!file.contains(kTokensKey)) return found;
    const std::vector<std::string_view> tokens = file.texts(kTokensKey);
    constexpr std::pair<const char*, const char*> kNames[] = {{"bos", "bos"},       {"eos", "eos"},
                                                              {"unk", "unknown"},   {"pad", "padding"},
                                                              {"sep", "seperator"}, {"mask", "mask"}};
    for (const auto& [name, key] : kNames) {
      const auto id =
          static_cast<std::size_t>(file.integer(fmt::format("tokenizer.ggml.{}_token_id", key)).value_or(-1));
      if (id < tokens.size()) found.tokens[fmt::format("{}_token", name)] = tokens[id];
    }
    return found;
  });
}

}  // namespace

TemplateFiles read_tokenizer_templates(const std::string& path) {
  if (const std::optional<fs::path> folder = folder_of(path)) return read_folder(*folder);
  return is_gguf_file(path) ? read_gguf(path) : TemplateFiles();
}

TemplateFiles read_named_templates(const std::string& path) {
  if (folder_of(path) || is_gguf_file(path)) return read_tokenizer_templates(path);
  TemplateFiles found;
  if (path.ends_with(".json")) {
    read_config(path, found);
  } else {
    found.templates["default"] = read_jinja(path);
  }
  return found;
}

std::vector<std::string> template_files_of(const std::string& path) {
  const std::optional<fs::path> folder = folder_of(path);
  if (!folder) return {path};
  std::vector<std::string> files;
  for (const char* name : {kJinjaFile, kToolUseFile, kProcessorFile, kConfigFile, kTokensFile}) {
    if (is_plain_file(*folder / name)) files.push_back(*folder / name);
  }
  return files;
}

}  // namespace tessera::chat
