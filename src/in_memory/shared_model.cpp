#include "in_memory/shared_model.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "eval/continuations.h"

namespace tessera {

SharedModel::SharedModel(const std::string& name, TokenizerOptions tokenizer, Precision precision,
                         std::size_t threads, Progress& progress, Log& log, const std::string& base)
    : pool_(threads),
      context_{pool_, progress, log},
      name_(name),
      tokenizer_(std::move(tokenizer)),
      precision_(precision),
      open_([=] { return open_model(name, precision, base); }),
      evaluator_(model_, tokenizer_, precision, context_) {}

eval::Plan SharedModel::plan(eval::Task task, std::span<const std::string_view> texts) const {
  task.input.texts = texts;
  return evaluator_.plan(std::move(task));
}

void SharedModel::take_turn(const std::function<void(eval::Evaluator&)>& work,
                            const eval::BaselineChoice& baseline) {
  std::unique_lock turn(turn_, std::defer_lock);
  // GCC 12's ThreadSanitizer does not see a lock that waits by the steady clock, as try_lock_for() does.
  while (!turn.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    if (const pid_t process = process_with_turn_; process != 0 && process != getpid()) {
      fail("{}: another thread was using the model when this process was forked; load it again",
           evaluator_.model().path);
    }
    context_.progress.advance(0);
  }
  const auto clear = [](std::atomic<pid_t>* process) { *process = 0; };
  const std::unique_ptr<std::atomic<pid_t>, decltype(clear)> until_return(&process_with_turn_, clear);
  process_with_turn_ = getpid();
  if (baseline.name.empty()) return work(evaluator_);
  eval::Evaluator paired(model_, tokenizer_, precision_, context_, baseline);
  work(paired);
}

TextMetrics SharedModel::evaluate(std::span<const std::string_view> texts, const eval::Task& task) {
  const eval::Plan planned = plan(task, texts);
  TextMetrics result{.window = planned.window(), .documents = std::vector<eval::Metrics>(texts.size())};
  const auto add = [&](const eval::ScoredRequest& scored) {
    result.documents[scored.request.document].add(scored);
  };
  take_turn([&](eval::Evaluator& evaluator) { result.all = evaluator.evaluate(planned, {}, add); });
  return result;
}

std::vector<SequenceScore> SharedModel::loglikelihood(std::span<const ContextAndContinuation> pairs,
                                                      const eval::Task& task) {
  const eval::Plan planned = plan(task);
  planned.check_fits_continuations();
  const eval::ContinuationRules rules{planned.window(), [&] { return planned.bos_token(); },
                                      planned.vocabulary().adds_bos, false};
  const std::unique_ptr<Encoder> encoder = planned.tokenizer().get()->make_encoder();
  std::vector<eval::Request> requests;
  for (const ContextAndContinuation& pair : pairs) {
    requests.push_back(with_place(fmt::format("requests[{}]", requests.size()), [&] {
      return eval::continue_context(pair.context, {{std::string(pair.continuation)}}, *encoder, rules);
    }));
    context_.progress.advance(0);
  }
  return score(std::move(requests));
}

std::vector<SequenceScore> SharedModel::loglikelihood(std::vector<EncodedContinuation> encoded) {
  const std::size_t positions = evaluator_.model().positions;
  std::vector<eval::Request> requests;
  for (EncodedContinuation& each : encoded) {
    std::vector<TokenId> ids = std::move(each.ids);
    const std::size_t count = each.continuation_tokens;
    if (count == 0 || count >= ids.size() || ids.size() - 1 > positions) {
      fail(
          "requests[{}]: cannot score the last {} of {} tokens with {} positions; give a context and a "
          "continuation that fit",
          requests.size(), count, ids.size(), positions);
    }
    requests.emplace_back().sequences.push_back(eval::Sequence::scoring_last(std::move(ids), count));
  }
  return score(std::move(requests));
}

std::vector<SequenceScore> SharedModel::score(std::vector<eval::Request> requests) {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests[i].protocol = eval::Protocol::continuations;
    requests[i].document = i;
  }
  // A sequence shares its start with the one before it, and order changes no result.
  std::ranges::stable_sort(requests, {}, [](const eval::Request& request) -> const std::vector<TokenId>& {
    return request.sequences.front().ids;
  });

  std::vector<SequenceScore> scores(requests.size());
  const auto add = [&](const eval::ScoredRequest& scored) {
    scores[scored.request.document] = {-eval::sequence_losses(scored).front(),
                                       std::ranges::all_of(scored.scores.tokens, &TargetScore::correct)};
  };
  take_turn([&](eval::Evaluator& evaluator) { evaluator.evaluate(plan({.requests = requests}), {}, add); });
  return scores;
}

}  // namespace tessera
