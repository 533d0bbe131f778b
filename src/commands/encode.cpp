#include "commands/encode.h"

#include <algorithm>

#include "base/output_path.h"
#include "commands/commands.h"
#include "commands/count.h"
#include "commands/fingerprints.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/per_document.h"
#include "corpus/tokenize_corpus.h"
#include "token_files/token_file.h"

namespace tessera {
namespace {

shards::Fingerprint fingerprint_of(const EncodeOptions& options, ThreadPool& pool) {
  const TokenOutputOptions& output = options.output;
  shards::Fingerprint print = fingerprint_of_tokenizing(options.input, options.tokenizer, pool);
  print.add_options(output.format, output.mask_path.empty(), options.per_document.empty());
  return print;
}

// A trainer could not tell where they end. A shard knows of the other shards' documents only by their files.
void refuse_unmarked_documents(const TokenBatch& batch, const Corpus& corpus, TokenFormat format) {
  if (batch.fragments.empty() || std::ranges::all_of(batch.fragments, &Fragment::has_labels)) return;
  if (batch.fragments.end()[-1].document == 0 &&
      (corpus.options().shard.count == 1 || corpus.paths().size() == 1))
    return;
  fail_usage(
      "there are several documents, and nothing in {} would say where one ends; add --eos or --bos, or "
      "--no-eos to let them run together",
      name_of(format));
}

// The totals of each file that a batch has documents of.
using FileTotals = std::vector<std::pair<std::uint32_t, Totals>>;

void add_up(const TokenBatch& batch, FileTotals& totals) {
  totals.clear();
  for (const Fragment* fragment = batch.fragments.begin(); fragment != batch.fragments.end();) {
    const std::uint32_t file = fragment->file;
    Totals sum;
    for (; fragment != batch.fragments.end() && fragment->file == file; ++fragment) sum.add(batch, *fragment);
    totals.emplace_back(file, sum);
  }
}

// Returns the totals of each file.
std::vector<Totals> write_tokens(const Corpus& corpus, const Tokenizer& tokenizer,
                                 const TokenizeSettings& settings, bool needs_one_document,
                                 TokenWriter& writer, std::span<PerDocumentFile> row_files,
                                 const CommandContext& context) {
  DocumentRows rows(corpus);
  std::vector<Totals> totals(corpus.files().size());
  std::vector<FileTotals> of_slots(pipeline_slots(context.pool));
  const auto render = [&](const TokenBatch& batch, std::size_t slot) {
    writer.render(batch, slot);
    add_up(batch, of_slots[slot]);
  };
  const auto deliver = [&](const TokenBatch& batch, std::size_t slot) {
    if (needs_one_document) refuse_unmarked_documents(batch, corpus, writer.format());
    writer.write(batch, slot);
    for (const auto& [file, sum] : of_slots[slot]) totals[file].add(sum);
    const std::string lines = settings.lines ? rows.of(batch) : "";
    for (PerDocumentFile& file : row_files) file.add(lines);
    return true;
  };
  tokenize_corpus(corpus, tokenizer, settings, context, {render, deliver});
  return totals;
}

// Shards would overwrite each other's rows under one name.
std::string rows_path_of_shard(const std::string& pattern, const shards::Cell& cell, Log& log) {
  if (pattern.empty() || cell.rows.count == 1 || cell.path_from(pattern) != pattern)
    return cell.path_from(pattern);
  log.warn("{}: a shard writes only its part; give merge --per-document too", pattern);
  return "";
}

}  // namespace

bool is_done(const EncodeOptions& options, const shards::PartLabel& label, Log& log) {
  return (options.per_document.empty() || path_exists(options.per_document)) &&
         has_finished_manifest(options.output.path, label, log);
}

Summary encode_part(EncodeOptions options, const std::optional<shards::PartLabel>& label, bool with_rows,
                    const CommandContext& context) try {
  if (label) options.input.shard = label->cell.rows;
  const Corpus corpus(options.input, &context.pool);
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const BosEos bos_eos = choose_bos_eos(options.bos_eos, tokenizer->vocabulary());

  Outputs outputs(files_read_for(corpus, options.tokenizer), context.memory);
  const std::string& path = options.output.path;
  options.output.part = label;
  options.output.lists_lengths = false;
  // Text on standard output has no place for a fingerprint, and a short run would feel making one.
  const bool is_described = names_a_file(path) || options.output.format == TokenFormat::parquet;
  const Vocabulary& vocabulary = tokenizer->vocabulary();
  TokenWriter writer(outputs, options.output,
                     is_described ? origin_of(options.tokenizer, vocabulary, bos_eos)
                                  : TokenOrigin{.vocabulary_size = vocabulary.size()},
                     pipeline_slots(context.pool));
  refuse_misnamed(path, writer.format());
  OutputFile* part_rows =
      label && names_a_file(path) && with_rows ? &outputs.open(path + std::string(kRowsEnding)) : nullptr;
  std::vector<PerDocumentFile> row_files;
  if (part_rows != nullptr) row_files.emplace_back(*part_rows, true);
  if (!options.per_document.empty()) row_files.emplace_back(outputs.open(options.per_document), true);

  const TokenizeSettings settings{.bos_eos = bos_eos,
                                  .spans = options.output.offsets,
                                  .bos_eos_on_empty = writer.format() != TokenFormat::megatron,
                                  .lines = !row_files.empty(),
                                  .warns_of_unknown = true,
                                  .named = &options.tokenizer};
  const bool is_unmarked = !bos_eos.bos && !bos_eos.eos && !options.no_eos;
  const std::vector<Totals> of_files = write_tokens(
      corpus, *tokenizer, settings, is_unmarked && is_flat(writer.format()), writer, row_files, context);
  Totals totals;
  for (const Totals& of_file : of_files) totals.add(of_file);
  if (part_rows != nullptr) part_rows->close();
  writer.set_totals(totals,
                    part_rows != nullptr ? std::optional(list_output(*part_rows, true)) : std::nullopt);
  writer.finish(context.log);
  Summary summary = summary_of_files(corpus, of_files);
  if (options.json) outputs.open("-").write(summary);
  outputs.commit();

  if (is_unmarked && !totals.has_labels && totals.documents > 1 && writer.format() == TokenFormat::megatron) {
    context.log.warn(
        "the index says where the {} documents end, but a model sees no token between them; add "
        "--eos, --bos or --no-eos",
        totals.documents);
  }
  return summary;
} catch (const LateLabels&) {
  options.output.expects_labels = true;
  return encode_part(options, label, with_rows, context);
}

static Summary run_encode(EncodeOptions options, const ShardOptions& sharding,
                          const CommandContext& context) {
  const Placement placement(sharding, context);
  TokenOutputOptions& output = options.output;
  if (placement.resume && !names_a_file(output.path)) {
    fail_usage("--resume looks for the files of an earlier run; name them with -o");
  }
  if (options.json && !names_a_file(output.path))
    fail_usage("--json and the tokens cannot share standard output; name a file with -o");
  if (options.no_eos && options.bos_eos.eos_id)
    fail_usage("--no-eos and --eos-id contradict each other; drop one");
  output.format = output.chosen_format();
  output.force |= placement.resume;  // numbered files may be left from the run that was cut off

  const bool with_rows = !options.per_document.empty();
  if (with_rows || output.format != TokenFormat::parquet)
    check_kept_names(options.input, with_rows, {"start", "tokens", "bytes"});
  if (output.format == TokenFormat::parquet) output.kept_names = options.input.keep;
  refuse_sharing_with_tokens(output.path, options.per_document, "per_document");
  refuse_misnamed(options.per_document, "jsonl", "name it .jsonl");

  std::optional<shards::PartLabel> label;
  if (placement.role != Placement::Role::alone || placement.resume) {
    label = placement.label("encode", [&] { return fingerprint_of(options, context.pool); });
    if (placement.role == Placement::Role::rank)
      return encode_on_ranks(options, *label, placement.resume, context);
    const auto is_per_shard = [&](const std::string& path) { return placement.cell.path_from(path) != path; };
    if (!output.mask_path.empty() && is_per_shard(output.path) && !is_per_shard(output.mask_path))
      fail_usage("--mask-output: the shards would overwrite each other's masks; put {{shard}} in its name");
    output.path = placement.cell.path_from(output.path);
    output.mask_path = placement.cell.path_from(output.mask_path);
    options.per_document = rows_path_of_shard(options.per_document, placement.cell, context.log);
    if (placement.resume && is_done(options, *label, context.log)) return {};
  }
  return encode_part(options, label, with_rows, context);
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
  command.flag("--json", options.json, "Print the counts as one JSON object, as count does");

  add_bos_eos_options(command, options.bos_eos);
  command.flag("--no-eos", options.no_eos, "Let documents run together in bin, npy and llmc").answers("eos");
  command["--eos"].answers("eos");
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
