// Runs the model and the scorer over a plan's units, a batch at a time.
#pragma once

#include "base/shard.h"
#include "commands/context.h"
#include "eval/plan.h"
#include "model/model.h"

namespace tessera::eval {

// Gives `sink` the shard's units in order. Shards hold about equally many tokens, and taken in order they
// give exactly what one run gives. More than one shard needs Plan::can_read_twice().
void score_units(const Plan& plan, Shard shard, Model& model, const CommandContext& context,
                 const ScoredUnitSink& sink);

}  // namespace tessera::eval
