// Reads documents and records, picks the protocol that suits them, and gives out their requests.
#pragma once

#include "eval/plan.h"
#include "token_files/token_reader.h"

namespace tessera::eval {

void read_text_requests(const Plan& plan, Log& log, const RequestSink& sink);
void read_token_requests(const Plan& plan, const TokenInputOptions& input, Log& log, const RequestSink& sink);

}  // namespace tessera::eval
