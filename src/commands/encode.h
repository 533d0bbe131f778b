// `tessera encode`: text to token files. A shard's part is ordinary token files, which a trainer can read as
// they are, and their manifest.
#pragma once

#include "commands/job.h"
#include "records/corpus.h"
#include "token_files/token_writer.h"
#include "tokenize/load.h"

namespace tessera {

struct EncodeOptions {
  InputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;
  TokenOutputOptions output;
  std::string per_document;
  bool no_eos = false;
  bool json = false;
};

// Encodes the shard of `label` and writes its manifest, with its rows if `with_rows`. Without a label it
// encodes everything.
Summary encode_part(EncodeOptions options, const std::optional<shards::PartLabel>& label, bool with_rows,
                    const CommandContext& context);

// Whether --resume has nothing left to do.
bool is_done(const EncodeOptions& options, const shards::PartLabel& label, Log& log);

// The same result as one run, from a hidden part for each rank.
Summary encode_on_ranks(EncodeOptions options, const shards::PartLabel& label, bool resume,
                        const CommandContext& context);

}  // namespace tessera
