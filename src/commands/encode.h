// `tessera encode`: text to token files. A shard's part is ordinary token files, which a trainer can read as
// they are, and their manifest.
#pragma once

#include "commands/job.h"
#include "records/corpus.h"
#include "shards/manifest.h"
#include "token_files/token_writer.h"
#include "tokenize/load.h"

namespace tessera {

struct EncodeOptions {
  InputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;
  TokenOutputOptions output;
};

void run_encode(EncodeOptions options, const ShardOptions& sharding, const CommandContext& context);

// Encodes the shard of `label` and writes its manifest. Without a label it encodes everything.
void encode_part(EncodeOptions options, const std::optional<shards::PartLabel>& label,
                 const CommandContext& context);

// The same result as one run, from a hidden part for each rank.
void encode_on_ranks(EncodeOptions options, const shards::PartLabel& label, bool resume,
                     const CommandContext& context);

}  // namespace tessera
