#include "commands/sharing/fingerprints.h"

#include <filesystem>
#include <utility>

#include "base/output_file.h"
#include "commands/count.h"
#include "commands/encode.h"
#include "commands/score/inputs.h"
#include "eval/plan.h"

namespace tessera::sharing {
namespace {

// Returns the files of all shards.
std::vector<std::string> add_text(shards::Fingerprint& print, const InputOptions& options, ThreadPool& pool) {
  const auto& [paths, text, lines, separator, jsonl, field, strip, binary, invalid_utf8, bad_records,
               chunk_bytes, shard] = options;
  print.add_options(text, lines, separator, jsonl, field, strip, binary, invalid_utf8, bad_records);
  const Corpus corpus(options, &pool);
  print.add_inputs(corpus.paths());
  // A file's name counts only through the layout that it implies.
  for (const CorpusFile& file : corpus.files()) print.add_input_traits(file.layout);
  return corpus.paths();
}

// Returns the files that the tokenizer is made from.
std::vector<std::string> add_tokenizer(shards::Fingerprint& print, TokenizerOptions options) {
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

Identity identify_tokenizing(const InputOptions& input, const TokenizerOptions& tokenizer,
                             const BosEosOptions& bos_eos, ThreadPool& pool) {
  shards::Fingerprint print;
  const std::vector<std::string> text_files = add_text(print, input, pool);
  const std::vector<std::string> tokenizer_files = add_tokenizer(print, tokenizer);
  const auto& [bos, eos, bos_id, eos_id] = bos_eos;
  print.add_options(bos, eos, bos_id, eos_id);
  return {print, join_paths({text_files, tokenizer_files})};
}

void add_scoring(shards::Fingerprint& print, const ScoringOptions& options) {
  const auto& [precision, json, output, per_document, debug_file, top_k] = options;
  print.add_options(precision);
  if (!debug_file.empty()) print.add_options(top_k);
}

}  // namespace

Identity identify(const EncodeOptions& options, ThreadPool& pool) {
  const auto& [input, tokenizer, bos_eos, output] = options;
  const auto& [path, format, dtype, offsets, file_tokens, force] = output;
  Identity run = identify_tokenizing(input, tokenizer, bos_eos, pool);
  run.fingerprint.add_options(format, dtype, offsets, file_tokens);
  return run;
}

Identity identify(const CountOptions& options, ThreadPool& pool) {
  const auto& [input, tokenizer, bos_eos, output, json] = options;
  return identify_tokenizing(input, tokenizer, bos_eos, pool);
}

// Tile sizes are left out, as they change no more than the rounding, and the tokenizer only shows the result.
Identity identify(const ScoreOptions& options) {
  const auto& [batches, logits, hidden, weights, bias, targets, mask, shift, no_shift, ignore_index,
               vocab_size, logit_scale, softcap, loss, token_tile, vocab_tile, scoring, per_token,
               tokenizer] = options;
  const auto& [z_loss, label_smoothing] = loss;
  shards::Fingerprint print;
  print.add_options(shift, ignore_index, vocab_size, logit_scale, softcap, z_loss, label_smoothing,
                    std::filesystem::path(mask).stem() == "attention_mask");
  print.add_inputs(batches.empty() && targets.empty() ? std::vector<std::string>{"-"} : batches);
  for (const std::string& text : {logits, hidden, weights, bias, targets, mask}) {
    print.add_options(text.empty());
    if (text.empty()) continue;
    const ArrayName name(text);
    print.add_options(name.array);
    print.add_inputs({name.path});
  }
  add_scoring(print, scoring);
  return {print, files_to_score(options)};
}

// The plan has the model's own tokenizer and window filled in.
Identity identify(const eval::Plan& plan, const ModelInfo& model, ThreadPool& pool) {
  const auto& [model_name, tokenizer, bos_id, input, ids, format, dtype, window, stride, last_word,
               choice_delimiter, scoring] = plan.options();
  shards::Fingerprint print;
  print.add_options(bos_id, ids, format, dtype, plan.window(), stride, last_word, choice_delimiter);
  add_scoring(print, scoring);
  add_tokenizer(print, plan.tokenizer_options());
  print.add_inputs(model.files);
  if (ids) {
    print.add_inputs(plan.inputs());
  } else {
    add_text(print, input, pool);
  }
  return {print, plan.files()};
}

}  // namespace tessera::sharing
