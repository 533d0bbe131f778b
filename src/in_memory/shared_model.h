// A model for a program's own texts: loaded once, and called from any number of threads, which take turns.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "eval/evaluator.h"

namespace tessera {

struct TextMetrics {
  std::size_t window;
  eval::Metrics all;
  std::vector<eval::Metrics> documents;
};

struct ContextAndContinuation {
  std::string_view context;
  std::string_view continuation;
};

// A context and its continuation, as ids.
struct EncodedContinuation {
  std::vector<TokenId> ids;
  std::size_t continuation_tokens;
};

struct SequenceScore {
  double log_probability = 0;
  bool is_greedy = false;
};

class SharedModel {
 public:
  // `progress` is also advanced by 0 now and then, so that it can stop a call. It and `log` must outlive
  // this. `base` is as for open_model().
  SharedModel(const std::string& name, TokenizerOptions tokenizer, Precision precision, std::size_t threads,
              Progress& progress, Log& log, const std::string& base = {});

  const eval::Evaluator& evaluator() const { return evaluator_; }

  // Waits for the other threads, and lends `work` an evaluator that compares with `baseline`, if there is
  // one.
  void take_turn(const std::function<void(eval::Evaluator&)>& work,
                 const eval::BaselineChoice& baseline = {});

  // This model opened again, so that it need not take turns. The two share their weights' pages.
  eval::BaselineChoice as_baseline() const { return {name_, open_()}; }

  // In all of these, `task` gives the protocol and has no input of its own.
  eval::Plan plan(eval::Task task, std::span<const std::string_view> texts = {}) const;
  TextMetrics evaluate(std::span<const std::string_view> texts, const eval::Task& task);
  std::vector<SequenceScore> loglikelihood(std::span<const ContextAndContinuation> pairs,
                                           const eval::Task& task);

  // For callers with rules of their own for tokenizing and truncating.
  std::vector<SequenceScore> loglikelihood(std::vector<EncodedContinuation> encoded);

 private:
  std::vector<SequenceScore> score(std::vector<eval::Request> requests);

  ThreadPool pool_;  // Only its size is used, so there is no thread for a child of fork() to miss.
  Context context_;
  std::string name_;
  TokenizerOptions tokenizer_;
  Precision precision_;
  std::function<std::shared_ptr<Model>()> open_;
  std::shared_ptr<Model> model_ = open_();
  eval::Evaluator evaluator_;
  std::timed_mutex turn_;
  std::atomic<pid_t> process_with_turn_{0};  // 0 between turns
};

}  // namespace tessera
