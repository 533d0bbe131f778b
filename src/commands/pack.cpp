// Tokens stream through four steps, none of which keeps them:
//
//   TokenReader ─ DocumentCutter ─ Shuffler, if asked for ─ Router ─ a Destination for each output
#include "commands/pack.h"

#include "base/error.h"
#include "commands/pack/destination.h"
#include "commands/pack/document_cutter.h"

namespace tessera {
namespace {

void check_pack_options(const PackOptions& options, Log& log) {
  if (options.holdout.has_value() == options.holdout_output.empty()) {
    fail_usage("{} and {} go together; give both", setting("holdout"), setting("holdout_output"));
  }
  const TokenOutputOptions& output = options.output;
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

}  // namespace

void run_pack(const PackOptions& options, const CommandContext& context) {
  check_pack_options(options, context.log);
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const Vocabulary& vocabulary = tokenizer->vocabulary();
  TokenInputOptions input = options.input;
  if (!input.dtype) input.dtype = options.output.dtype;
  TokenReader reader(input, vocabulary, context.log);
  const bool needs_documents = options.shuffle || options.holdout || !options.per_document.empty();
  DocumentCutter cutter(reader, choose_marker(options.bos_eos, vocabulary),
                        needs_documents ? context.log : Log::silent());

  Outputs outputs(join_paths({input.files(), options.tokenizer.files()}));
  Router router(options, outputs, vocabulary.size(), context.log);
  std::optional<Shuffler> shuffler;
  if (options.shuffle) {
    shuffler.emplace(reader, options.seed.value_or(0), narrowest_dtype(vocabulary.size()), options.memory,
                     options.output.path);
  }

  const auto route = std::bind_front(&Router::add, &router);
  const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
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
  if (shuffler) shuffler->drain(context, route);
  router.finish();
  outputs.commit();
}

}  // namespace tessera
