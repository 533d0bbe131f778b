// The debug file of `dump`, `score` and `eval`: ids and scores in, a readable view out.
//
//   DebugFile file(outputs, path, vocabulary, {.title = "gpt2 on test.txt"});
//   file.add({.doc = 0, .ids = ids, .scores = scores, .top = guesses});
//   file.finish(summary);
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/color.h"
#include "base/outputs.h"
#include "views/format.h"
#include "views/view.h"

namespace tessera::views {

struct DebugFileOptions {
  std::string title;                       // heads the HTML page
  ColorChoice color = ColorChoice::never;  // of a table
  bool has_scores = true;
  bool has_baseline = false;
  std::optional<Format> format;      // by default, what the path's extension says
  std::uint64_t limit = UINT64_MAX;  // the most rows
  bool write_behind = false;         // whether a second thread may do the writing
};

class DebugFile {
 public:
  // "" and "-" are standard output.
  DebugFile(Outputs& outputs, const std::string& path, const Vocabulary& vocabulary,
            const DebugFileOptions& options = {});

  // Writes to memory, for text().
  DebugFile(const Vocabulary& vocabulary, const DebugFileOptions& options);

  // In order, from one thread at a time. Rows are written as they come, so memory stays flat.
  void add(const DocumentPart& part);

  // Whether the limit is reached, so that more parts would change nothing.
  bool full() const { return rows_left_ == 0; }

  // Lets a reader see the rows so far.
  void flush() { out_.flush(); }

  // Must be called before the outputs are committed.
  void finish(std::span<const Figure> summary);

  // All that was written to memory. It lasts as long as this object.
  std::string_view text() { return PaddedText(out_.buffer()); }

 private:
  void show_settled_rows();

  TextOutput out_;
  RowBuilder builder_;
  std::unique_ptr<View> view_;
  std::uint64_t rows_left_;
};

}  // namespace tessera::views
