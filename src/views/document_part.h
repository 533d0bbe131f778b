// What a debug file is made from: ids, and perhaps their offsets and scores.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tokenize/tokenizer.h"

namespace tessera::views {

// What the model made of one token. A rank of 0 means that it was not scored.
struct TokenScore {
  float nll = 0;
  float entropy = 0;
  std::uint32_t rank = 0;
  bool scored() const { return rank != 0; }
};

// What a second model, the baseline, made of a scored token.
struct BaselineScore {
  float nll = 0;
  float kl = 0;  // from the baseline's distribution to the model's, in nats
};

// One of the model's best guesses. The vocabulary need not contain it: output layers are often padded.
struct Guess {
  TokenId id;
  float logprob;
};

// In place of an id, a position that counts in `index` and gets no row.
constexpr std::int64_t kNoToken = INT64_MIN;

// One of the answers of a multiple-choice record.
struct Choice {
  std::uint32_t number;
  bool is_right;
  bool is_picked;
  bool operator==(const Choice&) const = default;
};

// Consecutive tokens of one document. A part with the same `doc` as the one before continues it, and may
// begin anywhere, even inside a character.
struct DocumentPart {
  std::uint64_t doc = 0;
  // An id that the vocabulary lacks shows as <50300> or <-100>.
  std::span<const std::int64_t> ids;
  std::span<const TextSpan> spans;        // one an id; if empty, offsets are those of the decoded text
  std::span<const TokenScore> scores;     // one an id
  std::span<const Guess> top;             // equally many for each id, best first; ignored where not scored
  std::uint64_t spans_origin = 0;         // the byte of the document from which `spans` count
  std::uint64_t first_index = 0;          // for a document that is shown from its middle on
  std::span<const std::uint8_t> trained;  // one an id, if there are labels: whether a loss counts the token
  std::span<const std::string> labels;    // in JSON, of the first ids, if there are labels that are no mask
  std::optional<Choice> choice;
  std::span<const BaselineScore> baseline;  // one an id, if there is a baseline; ignored where not scored
  std::span<const Guess> baseline_top;      // laid out as `top` is
};

// A line of the summary, formatted for people: {"perplexity", "29.94"}.
struct Figure {
  std::string name;
  std::string value;
};

}  // namespace tessera::views
