// The debug file of `score` and `eval`: ids and scores in, a readable view out.
//
//   DebugFile file(path, vocabulary, {.title = "gpt2 on test.txt"});
//   file.add({.doc = 0, .ids = ids, .scores = scores, .top = guesses});
//   file.finish(summary);
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "tokenize/tokenizer.h"

namespace tessera::dump {

// What the model made of one token. A rank of 0 means that it was not scored.
struct TokenScore {
  float nll = 0;
  float entropy = 0;
  std::uint32_t rank = 0;
  bool scored() const { return rank != 0; }
};

// One of the model's best guesses. The vocabulary need not contain it: output layers are often padded.
struct Guess {
  TokenId id;
  float logprob;
};

// Consecutive tokens of one document. A part with the same `doc` as the one before continues it, and may
// begin anywhere, even inside a character.
struct DocumentPart {
  std::uint64_t doc = 0;
  // A negative id is a position without a token, such as -100: it counts in `index` and gets no row. Any
  // other id outside the vocabulary is an error.
  std::span<const std::int64_t> ids;
  std::span<const TextSpan> spans;     // one an id, from the document's start; if empty, of the decoded text
  std::span<const TokenScore> scores;  // one an id
  std::span<const Guess> top;          // equally many for each id, best first; ignored where not scored
};

// A line of the summary, formatted for people: {"perplexity", "29.94"}.
struct Figure {
  std::string name;
  std::string value;
};

struct DebugFileOptions {
  std::string title;   // heads the HTML page
  bool color = false;  // for a table that goes to a terminal
};

class DebugFile {
 public:
  // The view follows from the extension: .tsv, .jsonl, .html, else a table. "-" is standard output.
  DebugFile(const std::string& path, const Vocabulary& vocabulary, const DebugFileOptions& options = {});
  ~DebugFile();

  // In order, from one thread at a time. Rows are written as they come, so memory stays flat.
  void add(const DocumentPart& part);

  // Gives the file its name. Without this call it is discarded.
  void finish(std::span<const Figure> summary);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tessera::dump
