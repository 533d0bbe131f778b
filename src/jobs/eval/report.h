// The finishing step: scored units in, in order; the summary, --per-document and --debug-file out.
#pragma once

#include <optional>

#include "base/output_file.h"
#include "dump/debug_file.h"
#include "jobs/context.h"
#include "jobs/eval/plan.h"
#include "jobs/eval/tally.h"

namespace tessera::eval {

class Report {
 public:
  // Opens the outputs, so that one that cannot be written is found before the work.
  Report(const EvalOptions& options, const Vocabulary& vocabulary, std::span<const std::string> inputs,
         ColorChoice color);

  void add(const ScoredUnit& scored);

  // Without this call the outputs are discarded.
  void finish();

 private:
  void write_document(const ScoredUnit& last);
  void write_rows(const ScoredUnit& scored);

  const ScoringOptions& options_;
  std::optional<OutputFile> summary_;
  std::optional<OutputFile> per_document_;
  std::optional<dump::DebugFile> debug_file_;
  Protocol protocol_;
  Tally all_;
  Tally document_;
};

}  // namespace tessera::eval
