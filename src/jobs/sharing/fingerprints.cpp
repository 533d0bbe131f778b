#include "jobs/sharing/fingerprints.h"

#include <filesystem>

#include "base/hub_cache.h"

namespace tessera::sharing {
namespace {

std::vector<std::string> files_of_tokenizer(const std::string& name) {
  namespace fs = std::filesystem;
  if (name.empty() || name == "gpt2") return {};
  const fs::path path = resolve_model_path(name);
  const bool is_folder = fs::is_directory(path);
  std::vector<std::string> files = is_folder ? tokenizer_files_in(path) : std::vector<std::string>{path};
  if (!is_folder && path.filename() != "tokenizer.json") return files;
  // These name the begin and end tokens.
  for (const char* settings : {"tokenizer_config.json", "special_tokens_map.json", "config.json"}) {
    const fs::path beside = (is_folder ? path : path.parent_path()) / settings;
    if (fs::exists(beside)) files.push_back(beside);
  }
  return files;
}

}  // namespace

std::vector<std::string> add_text(cluster::Fingerprint& print, const InputOptions& options,
                                  ThreadPool& pool) {
  const Corpus corpus(options, &pool);
  print.add_options(options.text, options.lines, options.separator, options.jsonl, options.field,
                    options.strip, options.binary, options.invalid_utf8, options.bad_records);
  print.add_inputs(corpus.paths());
  // A file's name counts only through the layout that it implies.
  for (const CorpusFile& file : corpus.files()) print.add_input_traits(file.layout);
  return corpus.paths();
}

std::vector<std::string> add_tokenizer(cluster::Fingerprint& print, TokenizerOptions options) {
  std::vector<std::string> files = files_of_tokenizer(options.name);
  options.name.clear();
  if (options.skip_two_stage) options.labels.clear();
  for (std::string* path : {&options.dict, &options.labels}) {
    if (!path->empty()) files.push_back(std::exchange(*path, "given"));
  }
  print.add_options(options);
  print.add_inputs(files);
  return files;
}

std::vector<std::string> add_tokenizing(cluster::Fingerprint& print, const InputOptions& input,
                                        const TokenizerOptions& tokenizer, const BorderOptions& borders,
                                        ThreadPool& pool) {
  std::vector<std::string> files = add_text(print, input, pool);
  for (std::string& path : add_tokenizer(print, tokenizer)) files.push_back(std::move(path));
  print.add_options(borders.bos, borders.eos, borders.bos_id, borders.eos_id);
  return files;
}

void add_scoring(cluster::Fingerprint& print, const ScoringOptions& options) {
  print.add_options(options.precision);
  if (!options.debug_file.empty()) print.add_options(options.top_k);
}

}  // namespace tessera::sharing
