#include "commands/encode.h"

#include "base/global_log.h"
#include "base/output_file.h"
#include "corpus/tokenize_corpus.h"

namespace tessera {

EncodeResult encode(const EncodeOptions& options, const CommandContext& context) {
  const Corpus corpus(options.input, &context.pool);
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const BosEos bos_eos = choose_bos_eos(options.bos_eos, tokenizer->vocabulary());

  const std::vector<std::string> inputs = join_paths({corpus.paths(), options.tokenizer.files()});
  const std::size_t slots = pipeline_slots(context.pool);
  TokenWriter writer(options.output, tokenizer->vocabulary().size(), inputs, slots);

  std::vector<Totals> totals(slots);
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
  const TokenizeSettings settings{.bos_eos = bos_eos,
                                  .spans = options.output.offsets,
                                  .bos_eos_on_empty = writer.format() != TokenFormat::megatron};
  tokenize_corpus(corpus, *tokenizer, settings, context.pool, context.progress, {render, deliver});

  EncodeResult result{.written = writer.commit()};
  for (const Totals& part : totals) result.totals.add(part);
  if (result.totals.documents > 1 && is_binary(writer.format()) && !bos_eos.bos && !bos_eos.eos) {
    log::warn("{} documents were written with no token between them; add --eos or --bos",
              result.totals.documents);
  }
  log::debug("{} tokens from {} documents of {} bytes", result.totals.tokens, result.totals.documents,
             result.totals.bytes);
  return result;
}

}  // namespace tessera
