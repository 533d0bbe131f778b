#include "eval/plan.h"

#include <algorithm>
#include <exception>
#include <filesystem>

#include "base/error.h"
#include "eval/request_reader.h"
#include "token_files/token_reader.h"

namespace tessera::eval {
namespace {

namespace fs = std::filesystem;

TokenInputOptions token_input(const Task& task) {
  TokenInputOptions input = task.input.token_input();
  input.format_setting = "format";
  input.other_labels_hint = "remove that field to score every token";
  return input;
}

// Ends a reading from inside its sink, so that what follows in the input is not looked at.
class LimitReached : public std::exception {};

}  // namespace

// The order is that of lm-evaluation-harness, with the model's own word between its two.
std::optional<TokenId> usual_bos(const ModelInfo& model, const Vocabulary& vocabulary) {
  return vocabulary.bos ? vocabulary.bos : model.bos_token ? model.bos_token : vocabulary.eos;
}

Plan::Plan(Task task, const ModelInfo& model, const ModelTokenizer& tokenizer, WindowRules rules)
    : task_(std::move(task)), model_(model), tokenizer_(tokenizer), window_rules_(rules) {
  task_.input.check("format");
  check_protocol();
  if (tokenizer.get() == nullptr && !task_.input.ids) {
    fail(
        "{}: has no tokenizer; name the one that it was trained with, such as its base model's folder or hub "
        "name, with {}",
        model.path, setting("tokenizer"));
  }
  inputs_ = task_.input.ids ? token_input(task_).files() : Corpus(task_.input).paths();
}

void Plan::check_protocol() const {
  if (task_.stride.has_value() + task_.last_word + task_.llama_cpp > 1) {
    fail_usage("{}, {} and {} are different protocols; give one of them", setting("stride"),
               setting("last_word"), setting("llama_cpp"));
  }
  if (task_.last_word && task_.input.ids)
    fail_usage("{} is for text, and {} reads token files; drop one", setting("last_word"), setting("ids"));
  if (task_.stride && task_.bos_id) {
    fail_usage("{} adds no BOS token, so {} would do nothing; drop one, or evaluate ids that begin with it",
               setting("stride"), setting("bos_id"));
  }
  if (window() > model_.positions) {
    fail_usage("{} {} is more than the model's {} positions; lower it", setting("window"), window(),
               model_.positions);
  }
  if (task_.stride > window()) {
    fail_usage("{} {} is above the window of {} and would skip text; lower it", setting("stride"),
               *task_.stride, window());
  }
  if (task_.llama_cpp && window() < 3) {
    fail_usage("{} scores nothing in a window of {}; raise {}", setting("llama_cpp"), window(),
               setting("window"));
  }
  if (task_.bos_id >= model_.vocabulary) {
    fail_usage("{} {} is not among the model's {} tokens; correct it", setting("bos_id"), *task_.bos_id,
               model_.vocabulary);
  }
}

void Plan::check_fits_continuations() const {
  if (task_.stride || task_.llama_cpp) {
    fail_usage("{} is for documents, and these records have a context; drop it",
               setting(task_.stride ? "stride" : "llama_cpp"));
  }
}

void Plan::check_fits(const ModelInfo& other) const {
  const std::size_t own = std::min(window_for(other), other.positions);
  if (own == window()) return;
  fail_usage(
      "{}: this model would get a window of {}, and the first one of {}; give all the same, as with {}",
      other.path, own, window(), setting("window", std::to_string(std::min(own, window()))));
}

std::size_t Plan::window() const { return window_for(model_); }

std::size_t Plan::window_for(const ModelInfo& model) const {
  constexpr std::size_t kLlamaCppWindow = 512;
  return task_.window.value_or(task_.llama_cpp ? std::min(kLlamaCppWindow, model.positions)
                                               : model.default_window);
}

TokenId Plan::bos_token() const {
  if (task_.bos_id) return static_cast<TokenId>(*task_.bos_id);
  if (const std::optional<TokenId> token = usual_bos(model_, vocabulary())) return *token;
  fail_usage("{}: neither the tokenizer nor config.json has a BOS token; give {}", model_.path,
             setting("bos_id", "N"));
}

bool Plan::can_read_twice() const {
  if (task_.input.text || task_.input.texts) return true;
  const auto is_file = [](const std::string& path) { return path != "-" && fs::is_regular_file(path); };
  return !task_.input.paths.empty() && std::ranges::all_of(inputs_, is_file);
}

void Plan::for_each_request(Log& log, const RequestSink& sink) const {
  const RequestSink checked = [&](Request&& request) {
    check_ids(request);
    const bool is_last = request.ends_document && request.document + 1 == task_.limit;
    sink(std::move(request));
    if (is_last) throw LimitReached();
  };
  if (!task_.requests.empty()) {
    for (const Request& request : task_.requests) checked(Request(request));
    return;
  }
  try {
    if (task_.input.ids) return read_token_requests(*this, token_input(task_), log, checked);
    read_text_requests(*this, log, checked);
  } catch (const LimitReached&) {
    return;
  }
}

// A tokenizer may have gained tokens, such as [PAD], that the model has no row for.
void Plan::check_ids(const Request& request) const {
  for (const Sequence& sequence : request.sequences) {
    const TokenId id = std::ranges::max(sequence.ids);
    if (id < model_.vocabulary) continue;
    fail(
        "{}: has only {} tokens, and document {} needs the id {}; remove that token, or resize the model's "
        "embeddings",
        model_.path, model_.vocabulary, request.document, id);
  }
}

}  // namespace tessera::eval
