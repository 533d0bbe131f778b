#include "commands/encode.h"

#include <filesystem>

#include "commands/commands.h"
#include "commands/encode/token_join.h"
#include "commands/fingerprints.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/per_document.h"
#include "corpus/tokenize_corpus.h"
#include "views/summary.h"

namespace tessera {
namespace {

shards::Fingerprint fingerprint_of(const EncodeOptions& options, ThreadPool& pool) {
  const auto& [input, tokenizer, bos_eos, output, per_document] = options;
  shards::Fingerprint print = fingerprint_of_tokenizing(input, tokenizer, bos_eos, pool);
  print.add_options(output.format, output.dtype, output.offsets, output.file_tokens);
  if (!per_document.empty()) print.add_options(true);
  return print;
}

Totals write_tokens(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                    TokenWriter& writer, std::span<PerDocumentFile> row_files,
                    const CommandContext& context) {
  DocumentRows rows(corpus);
  std::vector<Totals> totals(pipeline_slots(context.pool));
  const auto render = [&](const TokenBatch& batch, std::size_t slot) {
    writer.render(batch, slot);
    Totals sum;
    for (const Fragment& fragment : batch.fragments) sum.add(fragment);
    totals[slot].add(sum);
  };
  const auto deliver = [&](const TokenBatch& batch, std::size_t slot) {
    writer.write(batch, slot);
    const std::string lines = settings.lines ? rows.of(batch) : "";
    for (PerDocumentFile& file : row_files) file.add(lines);
    return true;
  };
  tokenize_corpus(corpus, tokenizer, settings, context, {render, deliver});
  Totals all;
  for (const Totals& of_slot : totals) all.add(of_slot);
  return all;
}

// Shards would overwrite each other's rows under one name.
std::string rows_path_of_shard(const std::string& pattern, const shards::Cell& cell, Log& log) {
  if (pattern.empty() || cell.rows.count == 1 || cell.path_from(pattern) != pattern)
    return cell.path_from(pattern);
  log.warn("{}: a shard writes only its part; give merge --per-document too", pattern);
  return "";
}

}  // namespace

Summary summary_of(const Totals& totals) {
  return views::summary_json(
      {{"tokens", totals.tokens}, {"documents", totals.documents}, {"bytes", totals.bytes}});
}

bool is_done(const EncodeOptions& options, const shards::PartLabel& label, Log& log) {
  std::error_code absent;
  return (options.per_document.empty() || std::filesystem::exists(options.per_document, absent)) &&
         shards::has_finished_manifest(options.output.path, label, log);
}

Totals encode_part(EncodeOptions options, const std::optional<shards::PartLabel>& label, bool with_rows,
                   const CommandContext& context) {
  if (label) options.input.shard = label->cell.rows;
  const Corpus corpus(options.input, &context.pool);
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const BosEos bos_eos = choose_bos_eos(options.bos_eos, tokenizer->vocabulary());

  Outputs outputs(join_paths({corpus.paths(), options.tokenizer.files()}));
  if (label) outputs.make_part();
  const std::string& path = options.output.path;
  OutputFile* manifest_file =
      label && names_a_file(path) ? &outputs.open(shards::manifest_path(path)) : nullptr;
  OutputFile* part_rows = manifest_file != nullptr && with_rows
                              ? &outputs.open(path + std::string(shards::kRowsEnding))
                              : nullptr;
  std::vector<PerDocumentFile> row_files;
  if (part_rows != nullptr) row_files.emplace_back(*part_rows, true);
  if (!options.per_document.empty()) row_files.emplace_back(outputs.open(options.per_document), true);
  TokenWriter writer(outputs, options.output, {.vocabulary_size = tokenizer->vocabulary().size()},
                     pipeline_slots(context.pool));
  warn_if_misnamed(path, writer.format(), context.log);
  const TokenizeSettings settings{.bos_eos = bos_eos,
                                  .spans = options.output.offsets,
                                  .bos_eos_on_empty = writer.format() != TokenFormat::megatron,
                                  .lines = !row_files.empty(),
                                  .warns_of_unknown = true};
  const Totals totals = write_tokens(corpus, *tokenizer, settings, writer, row_files, context);
  if (part_rows != nullptr) part_rows->close();
  const WrittenTokens written = writer.finish(context.log);
  if (manifest_file != nullptr)
    manifest_file->write(format_manifest(manifest_of(written, totals, *label, part_rows)));
  outputs.commit();

  if (totals.documents > 1 && is_binary(writer.format()) && writer.format() != TokenFormat::parquet &&
      !bos_eos.bos && !bos_eos.eos) {
    context.log.warn("{} documents were written with no token between them; add --eos or --bos",
                     totals.documents);
  }
  return totals;
}

static Summary run_encode(EncodeOptions options, const ShardOptions& sharding,
                          const CommandContext& context) {
  const Placement placement(sharding, context);
  TokenOutputOptions& output = options.output;
  if (placement.resume && !names_a_file(output.path)) {
    fail_usage("--resume looks for the files of an earlier run; name them with -o");
  }
  output.format = output.format.value_or(format_of_path(output.path));
  output.force |= placement.resume;  // numbered files may be left from the run that was cut off

  const bool with_rows = !options.per_document.empty();
  if (with_rows || output.format != TokenFormat::parquet)
    check_kept_names(options.input, with_rows, {"start", "tokens", "bytes"});
  output.kept_names = options.input.keep;
  refuse_sharing_with_tokens(output.path, options.per_document, "per_document");
  warn_if_misnamed(options.per_document, "jsonl", "name it .jsonl", context.log);

  std::optional<shards::PartLabel> label;
  if (placement.role != Placement::Role::alone || placement.resume) {
    label = placement.label("encode", [&] { return fingerprint_of(options, context.pool); });
    if (placement.role == Placement::Role::rank)
      return encode_on_ranks(options, *label, placement.resume, context);
    output.path = placement.cell.path_from(output.path);
    options.per_document = rows_path_of_shard(options.per_document, placement.cell, context.log);
    if (placement.resume && is_done(options, *label, context.log)) return {};
  }
  return summary_of(encode_part(options, label, with_rows, context));
}

Command encode_command() {
  Command command("encode", "Turn text into token ids");
  auto& options = command.keep<EncodeOptions>();
  add_input_options(command, options.input);

  add_token_output_options(command, options.output);
  command.flag("--offsets", options.output.offsets, "Add each token's byte range to jsonl");
  command.option("--per-document", "FILE", options.per_document,
                 "Write where each document came from and where it went, as JSONL");
  add_keep_option(command, options.input);

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);
  const ShardOptions& sharding = add_shard_options(command);
  command.examples = {
      "tessera encode --text \"Hello world\"",
      "tessera encode corpus.jsonl.gz --eos -o train.bin",
      "tessera encode data/ --eos -f megatron -o corpus_text_document",
  };
  command.run = [&](const CommandContext& context) { return run_encode(options, sharding, context); };
  return command;
}

}  // namespace tessera
