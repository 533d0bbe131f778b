// The finishing step: scored units in, in order; the summary, --per-document and --debug-file out.
#pragma once

#include "commands/scoring_outputs.h"
#include "eval/plan.h"
#include "eval/tally.h"

namespace tessera::eval {

class Report {
 public:
  // Opens the outputs, so that one that cannot be written is found before the work.
  Report(const EvalOptions& options, const Vocabulary& vocabulary, InputPaths inputs, ColorChoice color);

  void add(const ScoredUnit& scored);

  // Without this call the outputs are discarded.
  void finish() { outputs_.finish(all_.fields(protocol_)); }

 private:
  void write_document(const ScoredUnit& last);
  void write_rows(const ScoredUnit& scored);

  ScoringOutputs outputs_;
  Protocol protocol_;
  Tally all_;
  Tally document_;
};

}  // namespace tessera::eval
