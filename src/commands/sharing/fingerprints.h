// What tells one run of a command from another: all that can change its result, and no path.
//
// Options are taken apart with structured bindings, which must name every member. So a new option does not
// compile until it has been added to the fingerprint, or left out on purpose.
#pragma once

#include <string>
#include <vector>

#include "base/threads.h"
#include "commands/sharing.h"
#include "shards/fingerprint.h"
#include "tokenize/load.h"

template <>
struct tessera::shards::Members<tessera::TokenizerOptions> {
  static void list(auto& each, auto& options) {
    auto& [name, pattern, dict, allow_special, two_stage, labels, split, lowercase, skip_two_stage] = options;
    each(name, pattern, dict, allow_special, two_stage, labels, split, lowercase, skip_two_stage);
  }
};

namespace tessera {

struct ModelInfo;
namespace eval {
class Plan;
}

namespace sharing {

struct Identity {
  shards::Fingerprint fingerprint;
  std::vector<std::string> inputs;  // of all shards
};

Identity identify(const EncodeOptions& options, ThreadPool& pool);
Identity identify(const CountOptions& options, ThreadPool& pool);
Identity identify(const ScoreOptions& options);
Identity identify(const eval::Plan& plan, const ModelInfo& model, ThreadPool& pool);

}  // namespace sharing
}  // namespace tessera
