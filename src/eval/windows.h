// Cuts documents into windows as their tokens arrive, holding little more than one window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "eval/plan.h"
#include "eval/text_meter.h"

namespace tessera::eval {

// A document, or some more of one. All parts of a document have labels, or none.
struct DocumentPart {
  std::span<const TokenId> ids;
  std::optional<std::span<const std::uint8_t>> trained;  // one an id, if it has labels
  std::span<const TextSpan> spans;                       // one an id, or always none
  std::uint64_t first_byte = 0;                          // of the document, from which the spans count
  std::optional<std::string_view> text;                  // if the ids were made from it just now
};

// The plan chooses among three kinds of window, which docs/evaluating.md draws. A labelled document gets no
// BOS, and of the tokens that a window would score, only the trained ones are.
class WindowCutter {
 public:
  WindowCutter(const Plan& plan, RequestSink sink);

  void add(const DocumentPart& part);

  // Every document gives a last request, even one that has nothing left to score. The arguments replace the
  // counts of its text.
  void end_document(std::optional<std::uint64_t> bytes = {}, std::optional<std::uint64_t> words = {});

 private:
  enum class Kind : std::uint8_t {
    rolling,  // lm-evaluation-harness's, which score every token once
    strided,  // the Hugging Face guide's
    halves,   // llama-perplexity's: whole ones only, each scored past its middle
  };

  // The document that is being cut.
  struct Open {
    bool has_labels = false;
    bool is_cut = false;
    bool has_text = false;
    std::optional<TokenId> bos;  // that was put in front
    std::vector<TokenId> ids;
    std::size_t start = 0;    // of the next full window
    std::size_t reached = 0;  // the ids before it are in earlier requests

    // Of the ids from `reached` on.
    std::vector<std::uint8_t> trained;
    std::vector<TextSpan> spans;
    std::uint64_t spans_origin = 0;
  };

  std::size_t start_document(const DocumentPart& first);
  void measure(const DocumentPart& part);
  void push(TokenId id);
  Request cut(std::size_t start, std::size_t end);

  const Plan& plan_;
  RequestSink sink_;
  Kind kind_;
  std::size_t length_;  // of a full sequence
  std::size_t step_;

  std::uint64_t document_ = 0;
  bool has_started_ = false;
  Open open_;
  TextMeter meter_;
};

}  // namespace tessera::eval
