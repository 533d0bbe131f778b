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
    each.appended(request.origin.path, request.origin.line, request.origin.kept, scored.scores.baseline);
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
  shards::require_sound(
      request.protocol <= eval::Protocol::choices && shards::covers(scored.scores, targets, has_baseline) &&
      (request.sequences.empty() || request.label < request.sequences.size()) &&
      (request.spans.empty() || request.spans.size() == request.unscored.size() + targets) &&
      (request.protocol != eval::Protocol::choices ||
       request.choice_characters.size() == request.sequences.size()));
  return scored;
}

// What a person should read first. The accuracy of tokens is easily mistaken for a benchmark's.
std::vector<std::string_view> results_of(Protocol protocol) {
  if (protocol == Protocol::documents)
    return {"perplexity", "baseline_perplexity", "delta_nll", "delta_nll_stderr", "kl", "top1_agreement"};
  if (protocol == Protocol::continuations)
    return {"greedy_accuracy", "greedy_accuracy_stderr", "example_perplexity", "records"};
  return {"choice_accuracy", "choice_accuracy_stderr", "choice_accuracy_norm", "choice_accuracy_norm_stderr",
          "records"};
}

void write_rows(const eval::ScoredRequest& scored, bool has_baseline, views::DebugFile& file) {
  const eval::Request& request = scored.request;
  std::vector<std::int64_t> ids(request.unscored.begin(), request.unscored.end());
  for (const eval::Sequence& sequence : request.sequences)
    ids.insert(ids.end(), sequence.ids.begin(), sequence.ids.end());
  DebugScores scores(ids.size(), scored.scores.top_k, has_baseline);
  for (std::size_t i = 0; i < scored.scores.tokens.size(); ++i)
    scores.set(request.unscored.size() + i, scored.scores, i);

  // The question and each of its choices get a line of their own.
  std::size_t first = 0;
  const auto add = [&](std::size_t count, std::optional<views::Choice> choice) {
    file.add(scores.put_in({.doc = request.document,
                            .ids = std::span(ids).subspan(first, count),
                            .spans = request.spans.empty() ? std::span(request.spans)
                                                           : std::span(request.spans).subspan(first, count),
                            .spans_origin = request.spans_origin,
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

class EvalReport final : public Reducer {
 public:
  EvalReport(const EvalHead& head, Vocabulary vocabulary, const ReportOptions& report, Outputs& outputs,
             const CommandContext& context)
      : vocabulary_(std::move(vocabulary)),
        outputs_(report, outputs, &vocabulary_,
                 {.title = head.baseline.empty() ? head.model
                                                 : fmt::format("{} against {}", head.model, head.baseline),
                  .color = context.color,
                  .has_baseline = !head.baseline.empty()}),
        protocol_(head.last_word ? Protocol::continuations : Protocol::documents),
        window_(head.window),
        has_baseline_(!head.baseline.empty()),
        may_reorder_(context.trusts_terminal()) {}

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
    views::SummaryFields summary = summary_of(all_, protocol_, window_);
    if (has_baseline_) summary = with_baseline(std::move(summary), all_.paired);
    if (may_reorder_) return outputs_.finish(summary, results_of(protocol_));
    return outputs_.finish(summary);
  }

 private:
  void write_document(const eval::ScoredRequest& last) {
    views::SummaryFields fields = fields_of(document_, protocol_);
    if (has_baseline_) fields = with_baseline(std::move(fields), document_.paired);
    document_ = {};
    if (protocol_ == Protocol::choices) fields.push_back({"choice_nll", sequence_losses(last)});
    if (protocol_ != Protocol::documents) {
      fields.push_back({"split_join", last.request.split_join});
      fields.push_back({"truncated", last.request.truncated});
    }
    const auto& [path, line, kept] = last.request.origin;
    outputs_.add_document(last.request.document, std::move(fields),
                          line == 0 ? "" : origin_of(path, line, kept));
    outputs_.flush();
  }

  Vocabulary vocabulary_;
  ScoringOutputs outputs_;
  Protocol protocol_;
  std::uint64_t window_;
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
      fields.push_back({"greedy_accuracy", metrics.greedy_accuracy()});
      fields.push_back({"example_perplexity", metrics.example_perplexity()});
      break;
    case Protocol::choices:
      fields.push_back({"choice_accuracy", metrics.choice_accuracy()});
      fields.push_back({"choice_accuracy_norm", metrics.choice_accuracy_norm()});
      break;
  }
  return fields;
}

views::SummaryFields summary_of(const eval::Metrics& metrics, Protocol protocol, std::uint64_t window) {
  views::SummaryFields fields = fields_of(metrics, protocol);
  if (protocol == Protocol::continuations) {
    fields.push_back({"greedy_accuracy_stderr", metrics.share_stderr(metrics.greedy_accuracy())});
  } else if (protocol == Protocol::choices) {
    fields.push_back({"choice_accuracy_stderr", metrics.share_stderr(metrics.choice_accuracy())});
    fields.push_back({"choice_accuracy_norm_stderr", metrics.share_stderr(metrics.choice_accuracy_norm())});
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
    for (const views::SummaryField& field : with_baseline(fields_of(eval::Metrics(), protocol), {}))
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
