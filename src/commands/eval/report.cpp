#include "commands/eval/report.h"

#include <algorithm>
#include <utility>

#include "commands/per_document.h"
#include "commands/score_records.h"
#include "commands/scoring_outputs.h"

namespace tessera {

template <>
struct shards::Members<TextSpan> {
  static void list(auto& each, auto& span) { each(span.start, span.end); }
};

template <>
struct shards::Members<eval::Sequence> {
  // In a record, a sequence is its targets alone, and then their count.
  static void list(auto& each, auto& sequence) {
    std::uint64_t count = sequence.ids.size();
    each(sequence.ids, count);
    shards::require_sound(count == sequence.ids.size());
  }
};

template <>
struct shards::Members<eval::ScoredRequest> {
  static void list(auto& each, auto& scored) {
    auto& request = scored.request;
    each(request.protocol, request.document, request.ends_document, request.unscored, request.sequences,
         request.spans, request.spans_origin, request.size.bytes, request.size.words, request.split_join,
         request.truncated, request.label, request.choice_characters, scored.scores);
    each(request.origin.path, request.origin.line, request.origin.kept, scored.scores.baseline);
    each(request.trained, scored.baseline_correct);
  }
};

namespace {

using eval::Protocol;

eval::ScoredRequest request_from(std::string_view record, bool has_baseline) {
  auto scored = shards::unpack<eval::ScoredRequest>(record);
  eval::Request& request = scored.request;
  std::size_t targets = 0;
  for (eval::Sequence& sequence : request.sequences) {
    sequence = eval::Sequence::scoring_last(sequence.ids, sequence.ids.size());
    targets += sequence.scored.size();
  }
  const std::size_t shown = request.unscored.size() + targets;
  const auto trained =
      request.trained.size() - static_cast<std::size_t>(std::ranges::count(request.trained, 0));
  shards::require_sound(
      request.protocol <= eval::Protocol::choices && shards::covers(scored.scores, targets, has_baseline) &&
      (request.sequences.empty() || request.label < request.sequences.size()) &&
      (request.spans.empty() || request.spans.size() == shown) &&
      (request.trained.empty() ||
       (request.protocol == Protocol::documents && request.trained.size() == shown && trained >= targets)) &&
      (scored.baseline_correct.empty() || scored.baseline_correct.size() == targets) &&
      (request.protocol != eval::Protocol::choices ||
       request.choice_characters.size() == request.sequences.size()));
  return scored;
}

// What a person should read first. The accuracy of tokens is easily mistaken for a benchmark's.
std::vector<std::string_view> results_of(Protocol protocol) {
  if (protocol == Protocol::documents)
    return {"perplexity", "baseline_perplexity", "delta_nll",     "delta_nll_stderr",
            "kl",         "kl_stderr",           "top1_agreement"};
  if (protocol == Protocol::continuations)
    return {"greedy_accuracy", "greedy_accuracy_stderr", "baseline_greedy_accuracy", "example_perplexity",
            "records"};
  return {"choice_accuracy",
          "choice_accuracy_stderr",
          "choice_accuracy_norm",
          "choice_accuracy_norm_stderr",
          "baseline_choice_accuracy",
          "baseline_choice_accuracy_norm",
          "records"};
}

// The place of each target among the request's `shown` tokens.
std::vector<std::size_t> places_of_targets(const eval::Request& request, std::size_t shown) {
  std::vector<std::size_t> places(shown - request.unscored.size());
  for (std::size_t left = places.size(); left != 0;) {
    --shown;
    if (request.trained.empty() || request.trained[shown] != 0) places[--left] = shown;
  }
  return places;
}

void write_rows(const eval::ScoredRequest& scored, bool has_baseline, views::DebugFile& file) {
  const eval::Request& request = scored.request;
  std::vector<std::int64_t> ids(request.unscored.size() + scored.scores.tokens.size(), views::kNoToken);
  DebugScores scores(ids.size(), scored.scores.top_k, has_baseline);
  const std::vector<std::size_t> places = places_of_targets(request, ids.size());
  std::size_t target = 0;
  for (const eval::Sequence& sequence : request.sequences) {
    for (const TokenId id : sequence.ids) {
      ids[places[target]] = id;
      scores.set(places[target], scored.scores, target);
      ++target;
    }
  }
  auto unscored = request.unscored.begin();
  for (std::int64_t& id : ids) {
    if (id == views::kNoToken) id = *unscored++;
  }

  // The question and each of its choices get a line of their own.
  std::size_t first = 0;
  const auto add = [&](std::size_t count, std::optional<views::Choice> choice) {
    file.add(scores.put_in({.doc = request.document,
                            .ids = std::span(ids).subspan(first, count),
                            .spans = request.spans.empty() ? std::span(request.spans)
                                                           : std::span(request.spans).subspan(first, count),
                            .spans_origin = request.spans_origin,
                            .trained = request.trained,
                            .choice = choice},
                           first));
    first += count;
  };
  if (request.protocol != Protocol::choices) return add(ids.size(), std::nullopt);
  add(request.unscored.size(), std::nullopt);
  const std::vector<double> losses = sequence_losses(scored);
  const std::size_t picked = std::ranges::min_element(losses) - losses.begin();
  for (std::uint32_t i = 0; i < request.sequences.size(); ++i)
    add(request.sequences[i].scored.size(), views::Choice{i, i == request.label, i == picked});
}

views::SummaryFields with_baseline(views::SummaryFields fields, const eval::Metrics& metrics,
                                   Protocol protocol) {
  fields = with_baseline(std::move(fields), metrics.paired);
  const eval::Correct& correct = metrics.baseline_correct;
  fields.push_back({"baseline_accuracy", correct.tokens / static_cast<double>(metrics.totals.tokens)});
  if (protocol == Protocol::continuations) {
    fields.push_back({"baseline_greedy_accuracy", metrics.share(correct.records)});
  } else if (protocol == Protocol::choices) {
    fields.push_back({"baseline_choice_accuracy", metrics.share(correct.choices)});
    fields.push_back({"baseline_choice_accuracy_norm", metrics.share(correct.choices_by_character)});
  }
  return fields;
}

class EvalReport final : public Reducer {
 public:
  EvalReport(const EvalHead& head, Vocabulary vocabulary, const ReportOptions& report, Outputs& outputs,
             const CommandContext& context)
      : vocabulary_(std::move(vocabulary)),
        outputs_(report, outputs),
        protocol_(head.last_word ? Protocol::continuations : Protocol::documents),
        head_(head),
        has_baseline_(!head.baseline.empty()),
        may_reorder_(context.trusts_terminal()) {
    if (!outputs_.wants_debug_file()) return;
    const std::string title =
        has_baseline_ ? fmt::format("{} against {}", head.model, head.baseline) : head.model;
    outputs_.start_debug_file(vocabulary_,
                              {.title = title, .color = context.color, .has_baseline = has_baseline_});
  }

  void add(std::span<const std::string_view> records) override {
    const eval::ScoredRequest scored = request_from(records.front(), has_baseline_);
    protocol_ = scored.request.protocol;
    all_.add(scored);
    if (outputs_.debug_file() != nullptr) write_rows(scored, has_baseline_, *outputs_.debug_file());
    if (!outputs_.wants_documents()) return;
    document_.add(scored);
    if (scored.request.ends_document) write_document(scored);
  }

  Summary finish() override {
    views::SummaryFields summary = summary_of(all_, protocol_, head_.window);
    if (has_baseline_) summary = with_baseline(std::move(summary), all_, protocol_);
    summary.push_back({"model", head_.model});
    if (has_baseline_) summary.push_back({"baseline", head_.baseline});
    if (may_reorder_) return outputs_.finish(summary, results_of(protocol_));
    return outputs_.finish(summary);
  }

 private:
  void write_document(const eval::ScoredRequest& last) {
    views::SummaryFields fields = fields_of(document_, protocol_);
    if (has_baseline_) fields = with_baseline(std::move(fields), document_, protocol_);
    document_ = {};
    if (protocol_ == Protocol::choices) fields.push_back({"choice_nll", sequence_losses(last)});
    if (protocol_ != Protocol::documents) fields.push_back({"split_join", last.request.split_join});
    if (protocol_ != Protocol::documents || !last.request.trained.empty())
      fields.push_back({"truncated", last.request.truncated});
    const auto& [path, line, kept] = last.request.origin;
    outputs_.add_document(last.request.document, std::move(fields),
                          line == 0 ? "" : origin_of(path, line, kept));
    outputs_.flush();
  }

  Vocabulary vocabulary_;
  ScoringOutputs outputs_;
  Protocol protocol_;
  EvalHead head_;
  bool has_baseline_;
  bool may_reorder_;
  eval::Metrics all_;
  eval::Metrics document_;
};

}  // namespace

views::SummaryFields fields_of(const eval::Metrics& metrics, Protocol protocol) {
  views::SummaryFields fields = fields_of(metrics.totals);
  switch (protocol) {
    case Protocol::documents:
      fields.push_back({"documents", metrics.documents});
      fields.push_back({"bits_per_byte", metrics.bits_per_byte()});
      fields.push_back({"byte_perplexity", metrics.byte_perplexity()});
      fields.push_back({"word_perplexity", metrics.word_perplexity()});
      break;
    case Protocol::continuations:
      fields.push_back({"greedy_accuracy", metrics.share(metrics.correct.records)});
      fields.push_back({"example_perplexity", metrics.example_perplexity()});
      break;
    case Protocol::choices:
      fields.push_back({"choice_accuracy", metrics.share(metrics.correct.choices)});
      fields.push_back({"choice_accuracy_norm", metrics.share(metrics.correct.choices_by_character)});
      break;
  }
  return fields;
}

views::SummaryFields summary_of(const eval::Metrics& metrics, Protocol protocol, std::uint64_t window) {
  views::SummaryFields fields = fields_of(metrics, protocol);
  if (protocol == Protocol::continuations) {
    fields.push_back(
        {"greedy_accuracy_stderr", metrics.share_stderr(metrics.share(metrics.correct.records))});
  } else if (protocol == Protocol::choices) {
    fields.push_back(
        {"choice_accuracy_stderr", metrics.share_stderr(metrics.share(metrics.correct.choices))});
    fields.push_back({"choice_accuracy_norm_stderr",
                      metrics.share_stderr(metrics.share(metrics.correct.choices_by_character))});
  }
  if (protocol != Protocol::documents) {
    fields.push_back({"accuracy_stderr", metrics.accuracy_stderr()});
    fields.push_back({"records", metrics.documents});
  }
  if (window != 0) fields.push_back({"window", window});
  return fields;
}

std::vector<std::string> names_in_rows_of_eval() {
  std::vector<std::string> names = {"choice_nll", "split_join", "truncated"};
  for (const Protocol protocol : {Protocol::documents, Protocol::continuations, Protocol::choices}) {
    for (const views::SummaryField& field : with_baseline(fields_of(eval::Metrics(), protocol), {}, protocol))
      names.emplace_back(field.name);
  }
  return names;
}

// The model's context stays behind: the report wants only the targets.
std::string record_of(eval::ScoredRequest scored) {
  for (eval::Sequence& sequence : scored.request.sequences) sequence.ids = sequence.targets();
  return shards::pack(scored);
}

std::unique_ptr<Reducer> make_eval_reducer(const EvalHead& head, Vocabulary vocabulary,
                                           const ReportOptions& report, Outputs& outputs,
                                           const CommandContext& context) {
  return std::make_unique<EvalReport>(head, std::move(vocabulary), report, outputs, context);
}

}  // namespace tessera
