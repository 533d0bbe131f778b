// Tokens stream through four steps, none of which keeps them:
//
//   TokenReader ─ DocumentCutter ─ Shuffler, if asked for ─ Router ─ a Destination for each output
#include "commands/pack.h"

#include <algorithm>

#include "base/error.h"
#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/pack/destination.h"
#include "commands/pack/document_cutter.h"

namespace tessera {
namespace {

void check_pack_options(const PackOptions& options, Log& log) {
  if (options.holdout.has_value() == options.holdout_output.empty()) {
    fail_usage("{} and {} go together; give both", setting("holdout"), setting("holdout_output"));
  }
  const TokenOutputOptions& output = options.output;
  refuse_sharing_with_tokens(output.path, options.holdout_output, "holdout_output");
  refuse_sharing_with_tokens(output.path, options.per_document, "per_document");
  if (options.holdout)
    refuse_sharing_with_tokens(options.holdout_output, options.per_document, "per_document");
  if (output.row_length && output.file_tokens && *output.file_tokens % *output.row_length != 0) {
    fail_usage("{} would cut a row in two; give a multiple of {}", setting("file_tokens"), setting("length"));
  }
  if (options.seed && !options.shuffle && !options.holdout) {
    log.warn("{} alone changes nothing; add {}", setting("seed"), setting("shuffle"));
  }
}

std::optional<DocumentMarker> choose_marker(BosEosOptions options, const Vocabulary& vocabulary) {
  const bool by_bos = options.bos || options.bos_id;
  if (by_bos && (options.eos || options.eos_id)) {
    fail_usage("documents are cut before BOS or after EOS; give only one of them");
  }
  options.eos |= !by_bos && vocabulary.eos;
  const BosEos tokens = choose_bos_eos(options, vocabulary);
  if (tokens.bos) return DocumentMarker{*tokens.bos, true};
  if (tokens.eos) return DocumentMarker{*tokens.eos, false};
  return std::nullopt;
}

// Text ids are left out, as they are also how one looks into a file that is a single document.
bool needs_documents(const PackOptions& options) {
  const TokenOutputOptions& output = options.output;
  const TokenFormat format = output.format.value_or(format_of_path(output.path));
  const bool records_documents =
      format == TokenFormat::jsonl || format == TokenFormat::megatron || format == TokenFormat::parquet;
  return options.shuffle || options.holdout || !options.per_document.empty() ||
         (records_documents && !output.row_length);
}

// Someone who knows these options from `encode` may expect them to add a token.
void warn_if_marker_is_unused(const BosEosOptions& options, const TokenReader& reader, Log& log) {
  if (!options.bos && !options.eos && !options.bos_id && !options.eos_id) return;
  for (std::uint32_t file = 0; file < reader.paths().size(); ++file) {
    if (!reader.layout(file).has_borders) return;
  }
  const char* const name = options.bos_id   ? "bos_id"
                           : options.eos_id ? "eos_id"
                           : options.bos    ? "bos"
                                            : "eos";
  log.warn("{} changes nothing, as the input records its documents; to add a token, give it to encode",
           setting(name));
}

bool masks_any(const TokenBatch& batch) { return std::ranges::count(batch.trained, 0) != 0; }

Summary run_pack(const PackOptions& options, const CommandContext& context) {
  check_pack_options(options, context.log);
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const Vocabulary& vocabulary = tokenizer->vocabulary();
  TokenInputOptions input = options.input;
  if (!input.dtype && options.output.dtype) {
    input.dtype = options.output.dtype;
    input.unknown_id_cure = fmt::format("give a bare input its own width with {}", setting("ids_dtype"));
  }
  TokenReader reader(input, vocabulary, context.log);
  DocumentCutter cutter(reader, choose_marker(options.bos_eos, vocabulary),
                        needs_documents(options) ? context.log : Log::silent());

  Outputs outputs(join_paths({input.files(), options.tokenizer.files()}));
  Router router(options, outputs, vocabulary.size(), context.log);
  std::optional<Shuffler> shuffler;
  if (options.shuffle) {
    shuffler.emplace(reader, options.seed.value_or(0), narrowest_dtype(vocabulary.size()), options.memory,
                     options.output.path);
  }

  const auto route = std::bind_front(&Router::add, &router);
  bool has_mask = false;
  const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
    has_mask = has_mask || masks_any(batch);
    for (const Fragment& fragment : cutter.cut(batch)) {
      shuffler ? shuffler->add(batch.ids_of(fragment), fragment)
               : route(batch.ids_of(fragment), fragment.document, fragment.ends_document);
    }
    return true;
  };
  // A shuffle's first pass does so little with the ids that handing them to a second core would only slow it
  // down.
  ThreadPool one_thread(1);
  reader.read_all(shuffler ? one_thread : context.pool, context.progress, {.deliver = deliver});
  warn_if_marker_is_unused(options.bos_eos, reader, context.log);
  if (has_mask)
    context.log.warn("the input's labels mask some tokens, and the output holds only ids, with no mask");
  if (shuffler) shuffler->drain(context, route);
  router.finish();
  outputs.commit();
  return {};
}

}  // namespace

Command pack_command() {
  Command command("pack", "Shuffle, split and convert token files for training");
  auto& options = command.keep<PackOptions>();
  command.group("Input");
  command.option("FILE", "", options.input.paths, "Token files (default: standard input)");
  add_ids_format_option(command, options.input.format);
  command.choice<TokenDtype>("--ids-dtype", options.input.dtype,
                             {{"u16", TokenDtype::u16}, {"u32", TokenDtype::u32}},
                             "Width of the input's bare ids (default: as --dtype)");
  command.option("--batch-tokens", "N", options.input.batch_tokens, "Ids that are read at a time")
      .between(1, 1 << 24)
      .hidden();

  command.group("Files that do not record their documents");
  command.flag("--eos", options.bos_eos.eos, "A document ends with each EOS token (the default)");
  command.flag("--bos", options.bos_eos.bos, "A document begins with each BOS token");
  command.option("--eos-id", "N", options.bos_eos.eos_id, "A document ends with each token of this id");
  command.option("--bos-id", "N", options.bos_eos.bos_id, "A document begins with each token of this id");

  command.group("Packing");
  command.flag("--shuffle", options.shuffle, "Shuffle all documents of all files");
  command.option("--seed", "N", options.seed, "Seed of the shuffle and of the holdout (default: 0)");
  command.option("--holdout", "F", options.holdout, "Hold out about this share of the documents, from 0 to 1")
      .between(0, 1);
  command
      .option("--length", "N", options.output.row_length,
              "Lay documents end to end and cut rows of N tokens, leaving out the remainder")
      .between(1, INT32_MAX);
  command.option("--run-bytes", "N", options.memory.min_run_bytes, "Bytes that a shuffle sorts at a time")
      .between(1, 1e12)
      .hidden();
  command
      .option("--cache-bytes", "N", options.memory.cache_bytes, "Bytes of input that the page cache can hold")
      .hidden();

  add_token_output_options(command, options.output);
  command.option("--holdout-output", "PATH", options.holdout_output, "Write the held-out documents here");
  command.option("--per-document", "FILE", options.per_document,
                 "Write each document's output and position, as JSONL");

  add_tokenizer_options(command, options.tokenizer);
  command.examples = {
      "tessera pack corpus.bin --shuffle --holdout 0.01 --holdout-output val.bin -o train.bin",
      "tessera pack shards/*.parquet --shuffle --length 2048 -o rows.npy",
      "tessera pack train.bin -f megatron -o corpus_text_document",
  };
  command.run = [&options](const CommandContext& context) { return run_pack(options, context); };
  return command;
}

}  // namespace tessera
