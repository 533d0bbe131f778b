// The files that `score` and `eval` both write: the summary, --per-document and --debug-file.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/color.h"
#include "base/outputs.h"
#include "commands/report_options.h"
#include "score/totals.h"
#include "views/debug_file.h"
#include "views/summary.h"

namespace tessera {

// The fields that every summary begins with.
views::SummaryFields fields_of(const ScoreTotals& totals);

class ScoringOutputs {
 public:
  // Opens the files, so that a bad path fails before the work. `vocabulary` is needed only for a debug file.
  ScoringOutputs(const ReportOptions& options, Outputs& outputs, const Vocabulary* vocabulary,
                 const views::DebugFileOptions& view);

  // Null unless it was asked for.
  views::DebugFile* debug_file() { return debug_file_ ? &*debug_file_ : nullptr; }

  // Lines of --per-document wait for flush().
  bool wants_documents() const { return per_document_ != nullptr; }
  void add_document(std::uint64_t document, views::SummaryFields fields, std::string_view origin = {});
  void flush();

  // On a terminal the `leading` fields come first. Files and pipes keep the order that scripts know.
  void finish(const views::SummaryFields& summary, std::span<const std::string_view> leading = {});

 private:
  bool json_;
  OutputFile& summary_;
  OutputFile* per_document_ = nullptr;
  std::string unwritten_lines_;
  std::optional<views::DebugFile> debug_file_;
};

}  // namespace tessera
