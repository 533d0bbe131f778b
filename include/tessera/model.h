// Evaluates a checkpoint on texts in memory, with the results of `tessera eval`. Nothing is printed or
// downloaded. A failure is a tessera::Error.
//
//   const tessera::Model model("HuggingFaceTB/SmolLM2-135M");
//   const double perplexity = model.evaluate({"The tide went out at noon."}).total.perplexity;
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tessera/score.h"
#include "tessera/tokenizer.h"

namespace TESSERA_NAMESPACE {

struct ModelOptions {
  std::string tokenizer = {};  // a name as Tokenizer takes it; empty for the model's own
  TokenizerOptions tokenizer_options = {};
  Precision precision = Precision::automatic;
  std::size_t threads = 0;  // 0 for all the cores allowed; it never changes a result
};

// Each field is the command line's option of that name.
struct EvalOptions {
  std::size_t window = 0;  // 0 for the model's limit, up to 4,096
  std::optional<TokenId> bos_id = {};

  // These two are protocols for evaluate(), in place of rolling windows.
  std::size_t stride = 0;
  bool llama_cpp = false;
};

// In nats, but for bits_per_byte. A figure with nothing to divide by is NaN.
struct TextScores {
  std::size_t tokens = 0;
  double sum_nll = 0;
  double mean_nll = 0;
  double standard_error = 0;
  double perplexity = 0;
  double accuracy = 0;
  double bits_per_byte = 0;
  double byte_perplexity = 0;
  double word_perplexity = 0;
};

struct Evaluation {
  TextScores total;
  std::vector<TextScores> per_document;
  std::size_t window = 0;
};

// The space between the two belongs to the continuation: {"The capital of France is", " Paris"}.
struct Continuation {
  std::string context;
  std::string continuation;
};

struct Likelihood {
  double log_probability = 0;
  bool is_greedy = false;  // each token of the continuation is the model's best guess
};

// Any number of threads may use one Model, and their calls take turns. Copies are cheap, and share it.
class Model {
 public:
  // `name` is a checkpoint's or a LoRA adapter's folder, a GGUF file, or a name in the local Hugging Face
  // cache.
  TESSERA_API explicit Model(const std::string& name, const ModelOptions& options = {});

  // Declared, so that a move copies too and no Model is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  // Each text is a document.
  TESSERA_API Evaluation evaluate(std::span<const std::string_view> texts,
                                  const EvalOptions& options = {}) const;
  Evaluation evaluate(const std::vector<std::string>& texts, const EvalOptions& options = {}) const {
    return evaluate(std::vector<std::string_view>(texts.begin(), texts.end()), options);
  }

  // One result for each request. Requests that begin alike compute that beginning once.
  TESSERA_API std::vector<Likelihood> loglikelihood(const std::vector<Continuation>& requests,
                                                    const EvalOptions& options = {}) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace TESSERA_NAMESPACE
