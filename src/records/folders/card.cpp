#include "records/folders/card.h"

#include <unistd.h>
#include <yaml.h>

#include <filesystem>
#include <new>

#include "base/error.h"
#include "base/input_file.h"
#include "base/text.h"
#include "base/utf8.h"
#include "records/json/json_record.h"

namespace tessera {
namespace {

// Settings of `datasets`' loaders that change the rows.
constexpr std::string_view kRowSettings[] = {
    "filters",    "names",       "column_names",   "header",           "skiprows",
    "skipfooter", "nrows",       "comment",        "quoting",          "quotechar",
    "escapechar", "doublequote", "lineterminator", "skipinitialspace", "<<"};

class Yaml {
 public:
  using Node = const yaml_node_t*;  // null if absent

  explicit Yaml(std::string_view text) {
    yaml_parser_t parser;
    if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
    const bool is_sound = yaml_parser_load(&parser, &document_) != 0;
    const char* const problem = parser.problem != nullptr ? parser.problem : "out of memory";
    const std::size_t line = parser.problem_mark.line + 1;
    yaml_parser_delete(&parser);
    if (!is_sound)
      fail("line {}: broken YAML: {}; fix the card, or choose files with {}", line, problem, setting("glob"));
  }
  Yaml(const Yaml&) = delete;
  Yaml& operator=(const Yaml&) = delete;
  ~Yaml() { yaml_document_delete(&document_); }

  Node root() { return yaml_document_get_root_node(&document_); }

  // Empty unless it is a scalar.
  static std::string text(Node node) {
    if (node == nullptr || node->type != YAML_SCALAR_NODE) return {};
    return {reinterpret_cast<const char*>(node->data.scalar.value), node->data.scalar.length};
  }

  // A null counts as absent.
  Node member(Node node, std::string_view key) {
    if (node == nullptr || node->type != YAML_MAPPING_NODE) return nullptr;
    Node found = nullptr;
    for (const yaml_node_pair_t& pair :
         std::span(node->data.mapping.pairs.start, node->data.mapping.pairs.top)) {
      if (text(at(pair.key)) == key) found = at(pair.value);
    }
    if (found == nullptr || found->type != YAML_SCALAR_NODE ||
        found->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
      return found;
    return text(found).empty() || text(found) == "null" || text(found) == "~" ? nullptr : found;
  }

  // What is no list is its own one item.
  std::vector<Node> items(Node node) {
    if (node == nullptr) return {};
    if (node->type != YAML_SEQUENCE_NODE) return {node};
    std::vector<Node> nodes;
    for (const int item : std::span(node->data.sequence.items.start, node->data.sequence.items.top))
      nodes.push_back(at(item));
    return nodes;
  }

 private:
  Node at(int index) { return yaml_document_get_node(&document_, index); }

  yaml_document_t document_{};
};

struct CardText {
  std::string path;
  std::string yaml;
};

// YAML is parsed only where it has configs, since any README may begin with a rule or with other metadata.
std::optional<CardText> yaml_with_configs(const Folder& folder) {
  for (const std::string_view name : {".huggingface.yaml", "README.md"}) {
    const std::string path = folder.prefix + std::string(name);
    if (name == "README.md" ? !folder.has(name) : access(path.c_str(), F_OK) != 0) continue;
    const MappedFile file(path);
    const std::string_view text = utf8::without_byte_order_mark(file.bytes());
    std::string_view rest = text.substr(std::min(text.find_first_not_of(" \r\n"), text.size()));
    if (name == "README.md" && trimmed(take_line(rest)) != "---") continue;
    bool has_configs = false;
    while (!rest.empty() && !rest.starts_with("---")) has_configs |= take_line(rest).starts_with("configs:");
    if (has_configs) return CardText{path, std::string(text.data(), rest.data())};
  }
  return std::nullopt;
}

Yaml::Node choose_config(Yaml& yaml, std::span<const Yaml::Node> configs,
                         const std::optional<std::string>& wanted) {
  std::vector<std::string> names;
  std::vector<Yaml::Node> chosen;
  for (const Yaml::Node config : configs) {
    const std::string& name = names.emplace_back(Yaml::text(yaml.member(config, "config_name")));
    if (name.empty())
      fail("a config has no config_name; fix the card, or choose files with {}", setting("glob"));
    const std::string mark = Yaml::text(yaml.member(config, "default"));
    const bool is_default =
        configs.size() == 1 || name == "default" || mark == "true" || mark == "True" || mark == "yes";
    if (wanted ? name == *wanted : is_default) chosen.push_back(config);
  }
  if (chosen.size() == 1) return chosen.front();
  fail("{} among {}; choose one with {}",
       wanted ? fmt::format("there is no single config \"{}\"", *wanted) : "there is no default config",
       listed_names(names), setting("dataset_config"));
}

void refuse_row_settings(Yaml& yaml, Yaml::Node config) {
  const auto refuse = [](std::string_view key) {
    fail(
        "the config sets \"{}\", which Tessera does not apply; to read the files as they are, choose them "
        "with {}",
        key, setting("glob"));
  };
  for (const std::string_view key : kRowSettings) {
    if (yaml.member(config, key) != nullptr) refuse(key);
  }
  const std::string encoding = Yaml::text(yaml.member(config, "encoding"));
  if (!encoding.empty() && !encoding.starts_with("utf") && !encoding.starts_with("UTF")) refuse("encoding");
}

DatasetConfig parse_config(Yaml& yaml, Yaml::Node node) {
  const auto normal = [](const std::string& path) {
    return std::filesystem::path(path).lexically_normal().string();
  };
  DatasetConfig config{normal("./" + Yaml::text(yaml.member(node, "data_dir")) + '/')};
  config.field = Yaml::text(yaml.member(node, "field"));
  if (config.data_dir == ".") config.data_dir.clear();
  for (const Yaml::Node entry : yaml.items(yaml.member(node, "data_files"))) {
    const bool is_plain = entry->type == YAML_SCALAR_NODE;
    const std::string name = is_plain ? "train" : Yaml::text(yaml.member(entry, "split"));
    const std::vector<Yaml::Node> paths = yaml.items(is_plain ? entry : yaml.member(entry, "path"));
    if (name.empty() || paths.empty())
      fail("an entry of data_files lacks its split or path; fix the card, or choose files with {}",
           setting("glob"));
    if (config.splits.empty() || config.splits.back().name != name) config.splits.push_back({name});
    for (const Yaml::Node path : paths)
      config.splits.back().patterns.push_back(normal(config.data_dir + Yaml::text(path)));
  }
  return config;
}

}  // namespace

std::optional<DatasetConfig> config_in_card(const Folder& folder, const std::optional<std::string>& name) {
  const std::optional<CardText> card = yaml_with_configs(folder);
  if (!card) return std::nullopt;
  return with_place(card->path, [&]() -> std::optional<DatasetConfig> {
    Yaml yaml(card->yaml);
    const std::vector<Yaml::Node> configs = yaml.items(yaml.member(yaml.root(), "configs"));
    if (configs.empty()) return std::nullopt;
    const Yaml::Node config = choose_config(yaml, configs, name);
    refuse_row_settings(yaml, config);
    return parse_config(yaml, config);
  });
}

bool has_card_with_configs(const Folder& folder) { return yaml_with_configs(folder).has_value(); }

}  // namespace tessera
