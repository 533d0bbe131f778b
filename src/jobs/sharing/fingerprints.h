// What the groups of options add to a run's fingerprint: all that can change a result, and no path.
#pragma once

#include <string>
#include <vector>

#include "cluster/fingerprint.h"
#include "corpus/corpus.h"
#include "jobs/scoring_options.h"
#include "tokenize/load.h"

template <>
struct tessera::cluster::Members<tessera::TokenizerOptions> {
  static void list(auto& each, auto& options) {
    each(options.name, options.pattern, options.dict, options.allow_special, options.two_stage,
         options.labels, options.split, options.lowercase, options.skip_two_stage);
  }
};

namespace tessera::sharing {

// Returns the files of all shards.
std::vector<std::string> add_text(cluster::Fingerprint& print, const InputOptions& options, ThreadPool& pool);

// Returns the files that the tokenizer is made from.
std::vector<std::string> add_tokenizer(cluster::Fingerprint& print, TokenizerOptions options);

// The three groups of `encode` and `count`. Returns all their files.
std::vector<std::string> add_tokenizing(cluster::Fingerprint& print, const InputOptions& input,
                                        const TokenizerOptions& tokenizer, const BorderOptions& borders,
                                        ThreadPool& pool);

void add_scoring(cluster::Fingerprint& print, const ScoringOptions& options);

}  // namespace tessera::sharing
