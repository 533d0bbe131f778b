// The files that `score` and `eval` both write: the summary, --per-document and --debug-file.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/color.h"
#include "base/outputs.h"
#include "commands/context.h"
#include "commands/report_options.h"
#include "score/paired_totals.h"
#include "score/totals.h"
#include "views/debug_file.h"
#include "views/summary.h"

namespace tessera {

// The fields that every summary begins with.
views::SummaryFields fields_of(const ScoreTotals& totals);

// `fields`, followed by those that a baseline adds.
views::SummaryFields with_baseline(views::SummaryFields fields, const PairedTotals& totals);

// Scores as a debug file takes them, with a place for each token that is shown, scored or not.
class DebugScores {
 public:
  DebugScores(std::size_t places, std::size_t top_k, bool has_baseline);

  void set(std::size_t place, const TargetScores& scores, std::size_t token);

  // `part` with the scores of its ids, whose places begin at `first`.
  views::DocumentPart put_in(views::DocumentPart part, std::size_t first) const;

 private:
  std::size_t top_k_;
  std::vector<views::TokenScore> scores_;
  std::vector<views::Guess> top_;
  std::vector<views::BaselineScore> baseline_;
  std::vector<views::Guess> baseline_top_;
};

class ScoringOutputs {
 public:
  // Opens the files, so that a bad path fails before the work. The debug file waits for its vocabulary.
  ScoringOutputs(const ReportOptions& options, Outputs& outputs);

  bool wants_debug_file() const { return !debug_path_.empty(); }
  void start_debug_file(const Vocabulary& vocabulary, const views::DebugFileOptions& view) {
    debug_file_.emplace(outputs_, debug_path_, vocabulary, view);
  }

  // Null until it is started.
  views::DebugFile* debug_file() { return debug_file_ ? &*debug_file_ : nullptr; }

  // Lines of --per-document wait for flush().
  bool wants_documents() const { return per_document_ != nullptr; }
  void add_document(std::uint64_t document, views::SummaryFields fields, std::string_view origin = {});
  void flush();

  // On a terminal the `leading` fields come first. Files and pipes keep the order that scripts know.
  Summary finish(const views::SummaryFields& summary, std::span<const std::string_view> leading = {});

  // For a result that is more than a list of fields. Only a debug file shows `summary`.
  Summary finish_with_table(const views::SummaryFields& summary, Summary json, std::string_view table);
  bool uses_color(ColorChoice choice) const { return tessera::uses_color(choice, summary_.is_terminal()); }

 private:
  Outputs& outputs_;
  std::string debug_path_;
  bool json_;
  OutputFile& summary_;
  bool follows_table_;  // on one terminal, where the table need not repeat the summary
  OutputFile* per_document_ = nullptr;
  std::string unwritten_lines_;
  std::optional<views::DebugFile> debug_file_;
};

}  // namespace tessera
