// The second model of a comparison: one that runs beside the first, or the saved results of an earlier run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "eval/plan.h"

namespace tessera::eval {

// What a comparison needs to know of either model.
struct Profile {
  std::string path;
  MatrixView head;
  float softcap = 0;
  std::optional<TokenId> bos;
  bool adds_bos = false;
  std::vector<std::uint32_t> token_hashes;  // one an id; 0 for a special token, which fine-tunes may rename
  WindowRules window_rules = WindowRules::current;
};

Profile profile_of(const Model& model, const Vocabulary& vocabulary);

// The options that decide, with the text, which hidden states a model gives.
struct RunOptions {
  std::uint64_t window = 0;
  std::uint64_t stride = 0;  // 0 for none
  std::uint64_t last_word = 0;
  std::uint64_t llama_cpp = 0;
  std::uint64_t choice_delimiter = 0;  // its hash
  std::uint64_t precision = 0;
  std::uint64_t bos_id = 0;  // 1 more than the id that the task names, or 0
};

RunOptions run_options_of(const Plan& plan, Precision precision);

// A reading of the input is start(), then add() or skip() for each of its sequences, and then finish().
class Baseline {
 public:
  virtual ~Baseline() = default;

  virtual const Profile& profile() const = 0;

  // Those that decide its results.
  virtual std::vector<std::string> files() const = 0;

  // Each of these fails if the baseline cannot serve this run.
  virtual void start(const RunOptions& options) = 0;
  virtual void add(const Sequence& sequence, std::uint64_t document) = 0;
  virtual void skip(const Sequence& /*sequence*/, std::uint64_t /*document*/) {}
  virtual void finish() {}

  // The hidden state of each target that was added since the last call. They are valid until the next add().
  virtual MatrixView take_states(ThreadPool& pool, const PassProgress& progress) = 0;
};

// `tokenizer_files` are those of the model's own tokenizer, if that is used.
std::unique_ptr<Baseline> make_live_baseline(std::shared_ptr<Model> model, Profile profile,
                                             std::vector<std::string> tokenizer_files);

}  // namespace tessera::eval
