// Reads documents and records, picks the protocol that suits them, and gives out their units.
#pragma once

#include "corpus/token_reader.h"
#include "jobs/eval/plan.h"

namespace tessera::eval {

void read_text_units(const Plan& plan, const Tokenizer& tokenizer, const UnitSink& sink);
void read_token_units(const Plan& plan, const TokenInputOptions& input, const UnitSink& sink);

}  // namespace tessera::eval
