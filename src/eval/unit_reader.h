// Reads documents and records, picks the protocol that suits them, and gives out their units.
#pragma once

#include "eval/plan.h"
#include "token_files/token_reader.h"

namespace tessera::eval {

void read_text_units(const Plan& plan, const Tokenizer& tokenizer, Log& log, const UnitSink& sink);
void read_token_units(const Plan& plan, const TokenInputOptions& input, Log& log, const UnitSink& sink);

}  // namespace tessera::eval
