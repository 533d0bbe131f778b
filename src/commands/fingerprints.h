// What tells one run of a command from another: all that can change its result, and no path.
//
// Options count by themselves, through the command's table. A command adds the files that it reads, and
// whatever follows from a path, such as the format that an output's name implies.
#pragma once

#include "base/threads.h"
#include "commands/command.h"
#include "records/corpus.h"
#include "shards/fingerprint.h"
#include "tokenize/load.h"

namespace tessera {

// A head stores `special` apart from the rest.
template <>
struct shards::Members<TokenizerOptions> {
  static void list(auto& each, auto& options) {
    each(options.name, options.pattern, options.dict, options.allow_special, options.two_stage,
         options.labels, options.split, options.lowercase, options.skip_two_stage);
  }
};

// Has the command's `run` find a hash of the values of its options in its context.
void hash_options_when_run(Command& command);

void add_text(shards::Fingerprint& print, const InputOptions& options, const TokenizerOptions& tokenizer,
              ThreadPool& pool);
void add_tokenizer(shards::Fingerprint& print, const TokenizerOptions& options);

// All that `encode` and `count` share.
shards::Fingerprint fingerprint_of_tokenizing(const InputOptions& input, const TokenizerOptions& tokenizer,
                                              ThreadPool& pool);

}  // namespace tessera
