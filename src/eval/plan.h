// A task that fits a model, and its requests in order. This needs only the model's sizes, not its weights.
#pragma once

#include "base/log.h"
#include "eval/model_tokenizer.h"
#include "eval/request.h"
#include "eval/task.h"
#include "model/model.h"

namespace tessera::eval {

// A saved baseline of version 1 has the hidden states of its own windows, so it is used with those. They
// have BOS once where the harness has it twice, and keep the final newline that llama.cpp drops.
enum class WindowRules : std::uint8_t { version_1 = 1, current };

// The BOS token that a model would get, if the task names none.
std::optional<TokenId> usual_bos(const ModelInfo& model, const Vocabulary& vocabulary);

class Plan {
 public:
  // This is where a protocol is checked. All but the task must outlive the plan. Only token files can do
  // without a tokenizer.
  Plan(Task task, const ModelInfo& model, const ModelTokenizer& tokenizer, WindowRules rules);

  // Reads the input from its start.
  void for_each_request(Log& log, const RequestSink& sink) const;

  // Fails if the task asks for windows. Only the input tells that it has continuations or choices instead.
  void check_fits_continuations() const;

  // Fails unless another model, alone, would get the same window.
  void check_fits(const ModelInfo& other) const;

  // False if some input is a pipe.
  bool can_read_twice() const;

  const Task& task() const { return task_; }
  const std::vector<std::string>& inputs() const { return inputs_; }
  const ModelTokenizer& tokenizer() const { return tokenizer_; }
  const Vocabulary& vocabulary() const { return tokenizer_.vocabulary(); }
  std::size_t window() const;
  WindowRules window_rules() const { return window_rules_; }

  // Fails if there is none.
  TokenId bos_token() const;

 private:
  std::size_t window_for(const ModelInfo& model) const;
  void check_protocol() const;
  void check_ids(const Request& request) const;

  Task task_;
  const ModelInfo& model_;
  const ModelTokenizer& tokenizer_;
  WindowRules window_rules_;
  std::vector<std::string> inputs_;
};

}  // namespace tessera::eval
