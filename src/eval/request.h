// One item of the work of `eval`: a window of a document, or a record. Requests are plain data and
// independent of each other, so any run of them can be scored elsewhere and joined in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "score/partials.h"
#include "tokenize/tokenizer.h"

namespace tessera::eval {

enum class Protocol : std::uint8_t { documents, continuations, choices };

// One pass of the model: each id at a position in `scored` is predicted from all those before it.
struct Sequence {
  std::vector<TokenId> ids;
  std::vector<std::uint32_t> scored;  // ascending, from 1
  bool has_added_bos = false;         // the protocol put ids[0] there

  static Sequence scoring_last(std::vector<TokenId> ids, std::size_t count);

  std::span<const TokenId> inputs() const { return std::span(ids).first(ids.size() - 1); }

  // One for each scored position: its id, and the position whose hidden state predicts it.
  std::vector<TokenId> targets() const;
  std::vector<std::uint32_t> predicting() const;
};

struct TextSize {
  std::uint64_t bytes = 0;
  std::uint64_t words = 0;
};

// Where a document came from. That of a token file has no line.
struct Origin {
  std::string path;
  std::uint64_t line = 0;
  std::string kept;  // as in DocumentBatch
};

struct Request {
  Protocol protocol = Protocol::documents;
  std::uint64_t document = 0;
  bool ends_document = true;

  // The tokens that this request adds to a debug file: those that are not scored, then each sequence's
  // targets. In a labelled document the two are mixed, and the targets are the last of the trained tokens.
  // Marks and spans are one for each of all those tokens, or none.
  std::vector<TokenId> unscored;
  std::vector<Sequence> sequences;  // one for each choice, else at most one
  std::vector<std::uint8_t> trained;
  std::vector<TextSpan> spans;
  std::uint64_t spans_origin = 0;  // the byte of the document from which they count

  TextSize size;  // of the whole document, on its last window
  Origin origin;  // also there

  bool split_join = false;
  bool truncated = false;
  std::size_t label = 0;
  std::vector<std::size_t> choice_characters;
};

struct ScoredRequest {
  Request request;
  TargetScores scores;                         // of every sequence's targets, in turn
  std::vector<std::uint8_t> baseline_correct;  // for each of those, whether it is the baseline's first guess
  std::vector<std::vector<float>> part_kls;    // for each part their KL, or none if it equals the baseline's
};

using RequestSink = std::function<void(Request&&)>;
using ScoredRequestSink = std::function<void(const ScoredRequest&)>;

}  // namespace tessera::eval
