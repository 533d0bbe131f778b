// The last step of `score`: from whole partial results to the summary and the files that were asked for.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "commands/score.h"
#include "commands/scoring_outputs.h"

namespace tessera {

class ScoreReport {
 public:
  // Opens the outputs, so that a bad path fails before the work. All but `inputs` must outlive the report.
  ScoreReport(const ScoreOptions& options, const ScoreLayout& layout, InputPaths inputs,
              const CommandContext& context);

  // Pieces come in order, cover every position once, and each the whole vocabulary.
  void add(const ScorePiece& piece);

  // Gives the files their names. Without this call they are discarded.
  void finish();

 private:
  // The part of a piece that lies in one sequence.
  struct Stretch {
    std::size_t begin;  // in the piece's `ids`
    std::size_t end;
    std::size_t first_score;
    std::size_t end_score;
  };

  void add_stretch(const ScorePiece& piece, const TargetScores& scores, const Stretch& stretch);
  void add_debug_rows(const ScorePiece& piece, const TargetScores& scores, const Stretch& stretch);
  void end_sequence(std::uint64_t length);
  void flush();

  const ScoreOptions& options_;
  const ScoreLayout& layout_;
  const CommandContext& context_;
  ScoreTotals totals_;
  ScoreTotals sequence_totals_;
  std::uint64_t sequence_ = 0;

  std::unique_ptr<Tokenizer> tokenizer_;  // for a debug file
  ScoringOutputs outputs_;
  OutputFile* per_token_ = nullptr;
  std::uint64_t padded_length_ = 0;
  std::vector<float> unwritten_losses_;
};

}  // namespace tessera
