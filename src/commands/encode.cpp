#include "commands/encode.h"

#include "commands/encode/token_join.h"
#include "commands/fingerprints.h"
#include "commands/output_names.h"
#include "corpus/tokenize_corpus.h"

namespace tessera {
namespace {

shards::Fingerprint fingerprint_of(const EncodeOptions& options, ThreadPool& pool) {
  const auto& [input, tokenizer, bos_eos, output] = options;
  const auto& [path, format, dtype, offsets, file_tokens, force, row_length] = output;
  shards::Fingerprint print = fingerprint_of_tokenizing(input, tokenizer, bos_eos, pool);
  print.add_options(format, dtype, offsets, file_tokens);
  return print;
}

Totals write_tokens(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                    TokenWriter& writer, const CommandContext& context) {
  std::vector<Totals> totals(pipeline_slots(context.pool));
  const auto render = [&](const TokenBatch& batch, std::size_t slot) {
    writer.render(batch, slot);
    Totals sum;
    for (const Fragment& fragment : batch.fragments) sum.add(fragment);
    totals[slot].add(sum);
  };
  const auto deliver = [&](const TokenBatch& batch, std::size_t slot) {
    writer.write(batch, slot);
    return true;
  };
  tokenize_corpus(corpus, tokenizer, settings, context, {render, deliver});
  Totals all;
  for (const Totals& of_slot : totals) all.add(of_slot);
  return all;
}

}  // namespace

void encode_part(EncodeOptions options, const std::optional<shards::PartLabel>& label,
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
  TokenWriter writer(outputs, options.output, tokenizer->vocabulary().size(), pipeline_slots(context.pool));
  warn_if_misnamed(path, writer.format(), context.log);
  const TokenizeSettings settings{.bos_eos = bos_eos,
                                  .spans = options.output.offsets,
                                  .bos_eos_on_empty = writer.format() != TokenFormat::megatron};
  const Totals totals = write_tokens(corpus, *tokenizer, settings, writer, context);
  const WrittenTokens written = writer.finish(context.log);
  if (manifest_file != nullptr) manifest_file->write(format_manifest(manifest_of(written, totals, *label)));
  outputs.commit();

  if (totals.documents > 1 && is_binary(writer.format()) && !bos_eos.bos && !bos_eos.eos) {
    context.log.warn("{} documents were written with no token between them; add --eos or --bos",
                     totals.documents);
  }
  context.log.debug("{} tokens from {} documents of {} bytes", totals.tokens, totals.documents, totals.bytes);
}

void run_encode(EncodeOptions options, const ShardOptions& sharding, const CommandContext& context) {
  const Placement placement(sharding, context);
  TokenOutputOptions& output = options.output;
  if (placement.resume && !names_a_file(output.path)) {
    fail_usage("--resume looks for the files of an earlier run; name them with -o");
  }
  output.format = output.format.value_or(format_of_path(output.path));
  output.force |= placement.resume;  // numbered files may be left from the run that was cut off

  std::optional<shards::PartLabel> label;
  if (placement.role != Placement::Role::alone || placement.resume) {
    label = placement.label("encode", [&] { return fingerprint_of(options, context.pool); });
    if (placement.role == Placement::Role::rank)
      return encode_on_ranks(options, *label, placement.resume, context);
    output.path = placement.cell.path_from(output.path);
    if (placement.resume && shards::has_finished_manifest(output.path, *label, context.log)) return;
  }
  encode_part(options, label, context);
}

}  // namespace tessera
