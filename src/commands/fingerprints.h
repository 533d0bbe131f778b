// What tells one run of a command from another: all that can change its result, and no path.
//
// Options are taken apart with structured bindings, which must name every member. So a new option does not
// compile until it has been added to the fingerprint, or left out on purpose.
#pragma once

#include "base/threads.h"
#include "records/corpus.h"
#include "shards/fingerprint.h"
#include "tokenize/load.h"

namespace tessera {

template <>
struct shards::Members<TokenizerOptions> {
  static void list(auto& each, auto& options) {
    // `special` came later, so whatever holds these options appends it.
    auto& [name, pattern, dict, allow_special, two_stage, labels, split, lowercase, skip_two_stage, special] =
        options;
    each(name, pattern, dict, allow_special, two_stage, labels, split, lowercase, skip_two_stage);
  }
};

void add_text(shards::Fingerprint& print, const InputOptions& options, ThreadPool& pool);
void add_tokenizer(shards::Fingerprint& print, TokenizerOptions options);

// All that `encode` and `count` share.
shards::Fingerprint fingerprint_of_tokenizing(const InputOptions& input, const TokenizerOptions& tokenizer,
                                              const BosEosOptions& bos_eos, ThreadPool& pool);

}  // namespace tessera
