// The files that `score` and `eval` both write: the summary, --per-document and --debug-file.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "base/color.h"
#include "base/output_file.h"
#include "commands/scoring_options.h"
#include "score/summary.h"
#include "views/debug_file.h"

namespace tessera {

class ScoringOutputs {
 public:
  struct DebugView {
    std::string title;
    const Vocabulary* vocabulary;  // may be null where no debug file is asked for
    ColorChoice color;
  };

  // Opens the files, so that a bad path fails before the work. The options and the vocabulary must outlive
  // it.
  ScoringOutputs(const ScoringOptions& options, InputPaths inputs, const DebugView& view);

  // A file of the command's own, which gets its name with the others.
  OutputFile& open(const std::string& path, InputPaths inputs);

  // Null unless it was asked for.
  views::DebugFile* debug_file() { return debug_file_ ? &*debug_file_ : nullptr; }

  // Lines of --per-document wait for flush().
  bool wants_documents() const { return per_document_ != nullptr; }
  void add_document(std::uint64_t document, SummaryFields fields);
  void flush();

  // Writes the summary and gives the files their names. Without this call they are discarded.
  void finish(const SummaryFields& summary);

 private:
  void claim(const std::string& path);

  const ScoringOptions& options_;
  std::set<std::filesystem::path> claimed_;
  std::deque<OutputFile> files_;
  OutputFile& summary_;
  OutputFile* per_document_ = nullptr;
  std::string unwritten_lines_;
  std::optional<views::DebugFile> debug_file_;
};

}  // namespace tessera
