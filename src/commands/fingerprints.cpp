#include "commands/fingerprints.h"

#include <utility>

namespace tessera {

void add_text(shards::Fingerprint& print, const InputOptions& options, ThreadPool& pool) {
  const auto& [paths, text, texts, choice, lines, separator, jsonl, csv, quoting, field, keep, strip, binary,
               invalid_utf8, bad_records, chunk_bytes, shard] = options;
  print.add_options(text, lines, separator, jsonl, quoting, field, strip, binary, invalid_utf8, bad_records);
  if (!keep.empty()) print.add_options(keep);

  const Corpus corpus(options, &pool);
  print.add_inputs(corpus.paths());
  // A file's name and `csv` count only through the layout that they imply, and `choice` through the files.
  for (const CorpusFile& file : corpus.files()) print.add_input_traits(file.layout);
}

void add_tokenizer(shards::Fingerprint& print, TokenizerOptions options) {
  std::vector<std::string> files = files_of_tokenizer(options.name);
  options.name.clear();
  if (options.skip_two_stage) options.labels.clear();
  for (std::string* path : {&options.dict, &options.labels}) {
    if (!path->empty()) files.push_back(std::exchange(*path, "given"));
  }
  print.add_options(options);
  if (!options.special.empty()) print.add_options(options.special);
  print.add_inputs(files);
}

shards::Fingerprint fingerprint_of_tokenizing(const InputOptions& input, const TokenizerOptions& tokenizer,
                                              const BosEosOptions& bos_eos, ThreadPool& pool) {
  shards::Fingerprint print;
  add_text(print, input, pool);
  add_tokenizer(print, tokenizer);
  const auto& [bos, eos, bos_id, eos_id] = bos_eos;
  print.add_options(bos, eos, bos_id, eos_id);
  return print;
}

}  // namespace tessera
