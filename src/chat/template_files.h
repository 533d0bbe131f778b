// Where a model keeps its chat template, and the special tokens that the template may name.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace tessera::chat {

struct TemplateSource {
  std::string place;  // for messages
  std::string text;
};

struct TemplateFiles {
  std::map<std::string, TemplateSource> templates;  // by name, such as "default" and "tool_use"
  std::map<std::string, std::string> tokens;        // such as "bos_token". Empty text says that there is none
};

// Of a tokenizer: a folder, its tokenizer.json, or a GGUF file. Any other file has neither.
TemplateFiles read_tokenizer_templates(const std::string& path);

// Of what the user named: the same, or a JSON file that holds a template, or else a Jinja file.
TemplateFiles read_named_templates(const std::string& path);

// The files beside a tokenizer that either may read.
std::vector<std::string> template_files_of(const std::string& path);

}  // namespace tessera::chat
