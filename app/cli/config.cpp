#include "config.h"

// Compiled in, as a shared library would be loaded by every run.
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/input_file.h"
#include "base/output_path.h"

namespace tessera::app {
namespace {

std::string text_of(const toml::node& value, const std::string& path) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* flag = value.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* whole = value.as_integer()) return fmt::format("{}", whole->get());
  if (const auto* real = value.as_floating_point()) return fmt::format("{}", real->get());
  fail_usage("{}: line {}: no option takes such a value; give a string, a number, true or false", path,
             value.source().begin.line);
}

toml::table parse_toml(const std::string& path) {
  // In `datasets`, a config is a part of a dataset.
  if (!path.ends_with(".toml") && !path_exists(path))
    fail<MissingFile>("{}: no such file of options; check the path, or choose a dataset's config with {}",
                      path, setting("dataset_config"));
  const MappedFile file(path, kMaxSettingsBytes);
  try {
    return toml::parse(std::string_view(file.bytes()));
  } catch (const toml::parse_error& error) {
    fail_usage("{}: line {}: {}; write it as TOML in UTF-8", path, error.source().begin.line,
               error.description());
  }
}

}  // namespace

std::vector<ConfigEntry> read_config(const std::string& path) {
  std::vector<ConfigEntry> entries;
  const toml::table tables = parse_toml(path);
  for (const auto& [name, table] : tables) {
    if (!table.is_table())
      fail_usage("{}: \"{}\" is in no table; put it under one such as [encode]", path, name.str());
    for (const auto& [key, value] : *table.as_table()) {
      ConfigEntry& entry =
          entries.emplace_back(ConfigEntry{std::string(name.str()), fmt::format("--{}", key.str())});
      std::ranges::replace(entry.option, '_', '-');
      if (const toml::array* array = value.as_array()) {
        for (const toml::node& item : *array) entry.values.push_back(text_of(item, path));
      } else {
        entry.values.push_back(text_of(value, path));
      }
    }
  }
  return entries;
}

}  // namespace tessera::app
