// Cuts documents into windows as their tokens arrive, holding little more than one window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "eval/request.h"

namespace tessera::eval {

class WindowCutter {
 public:
  // lm-evaluation-harness's windows: `bos` predicts the first token, and every token is scored once.
  static WindowCutter rolling(std::size_t window, TokenId bos, RequestSink sink);

  // The Hugging Face guide's windows, which start `stride` apart.
  static WindowCutter strided(std::size_t window, std::size_t stride, RequestSink sink);

  // llama-perplexity's windows: whole ones only, each scored past its middle. `bos` begins the document, and
  // takes the place of each later window's first token.
  static WindowCutter halves(std::size_t window, std::optional<TokenId> bos, RequestSink sink);

  // More of the current document. Spans are one an id, or always none, and count from its byte `origin`.
  void add(std::span<const TokenId> ids, std::span<const TextSpan> spans, std::uint64_t origin);

  // Every document gives a last request, even one that has nothing left to score.
  void end_document(TextSize size);

 private:
  enum class Kind : std::uint8_t { rolling, strided, halves };

  WindowCutter(Kind kind, std::size_t length, std::size_t step, std::optional<TokenId> bos, RequestSink sink);
  void start_document();
  Request cut(std::size_t start, std::size_t end);

  Kind kind_;
  std::size_t length_;  // of a full sequence
  std::size_t step_;
  std::optional<TokenId> bos_;
  RequestSink sink_;

  std::uint64_t document_ = 0;
  std::vector<TokenId> ids_;
  std::vector<TextSpan> spans_;  // of the ids from reached_ on
  std::uint64_t spans_origin_ = 0;
  std::size_t start_ = 0;  // of the next full window
  std::size_t reached_ = 0;
};

}  // namespace tessera::eval
