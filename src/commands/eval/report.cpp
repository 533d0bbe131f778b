#include "commands/eval/report.h"

#include <algorithm>
#include <utility>

#include "commands/per_document.h"
#include "commands/score_records.h"
#include "commands/scoring_outputs.h"
#include "eval/metrics.h"

namespace tessera {

template <>
struct shards::Members<TextSpan> {
  static void list(auto& each, auto& span) { each(span.start, span.end); }
};

template <>
struct shards::Members<eval::Sequence> {
  static void list(auto& each, auto& sequence) { each(sequence.ids, sequence.scored); }
};

template <>
struct shards::Members<eval::ScoredRequest> {
  static void list(auto& each, auto& scored) {
    auto& request = scored.request;
    each(request.protocol, request.document, request.ends_document, request.unscored, request.sequences,
         request.spans, request.spans_origin, request.size.bytes, request.size.words, request.split_join,
         request.truncated, request.label, request.choice_characters, scored.scores);
    each.appended(request.origin.path, request.origin.line, request.origin.kept);
  }
};

namespace {

using eval::Protocol;

eval::ScoredRequest request_from(std::string_view record) {
  auto scored = shards::unpack<eval::ScoredRequest>(record);
  const eval::Request& request = scored.request;
  std::size_t targets = 0;
  for (const eval::Sequence& sequence : request.sequences) {
    shards::require_sound(sequence.scored == sequence.ids.size());
    targets += sequence.scored;
  }
  shards::require_sound(
      request.protocol <= eval::Protocol::choices && shards::covers(scored.scores, targets) &&
      (request.sequences.empty() || request.label < request.sequences.size()) &&
      (request.spans.empty() || request.spans.size() == request.unscored.size() + targets) &&
      (request.protocol != eval::Protocol::choices ||
       request.choice_characters.size() == request.sequences.size()));
  return scored;
}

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

// The fields of a document, and those that only a whole run has.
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

// What a person should read first. The accuracy of tokens is easily mistaken for a benchmark's.
std::vector<std::string_view> results_of(Protocol protocol) {
  if (protocol == Protocol::documents) return {"perplexity"};
  if (protocol == Protocol::continuations)
    return {"greedy_accuracy", "greedy_accuracy_stderr", "example_perplexity", "records"};
  return {"choice_accuracy", "choice_accuracy_stderr", "choice_accuracy_norm", "choice_accuracy_norm_stderr",
          "records"};
}

void write_rows(const eval::ScoredRequest& scored, views::DebugFile& file) {
  const eval::Request& request = scored.request;
  std::vector<std::int64_t> ids(request.unscored.begin(), request.unscored.end());
  for (const eval::Sequence& sequence : request.sequences)
    ids.insert(ids.end(), sequence.targets().begin(), sequence.targets().end());
  std::vector<views::TokenScore> scores(request.unscored.size());
  for (const TargetScore& score : scored.scores.tokens)
    scores.push_back({static_cast<float>(score.nll), score.entropy, score.rank});
  std::vector<views::Guess> top(request.unscored.size() * scored.scores.top_k);
  for (const Candidate& candidate : scored.scores.candidates) top.push_back({candidate.id, candidate.value});

  // The question and each of its choices get a line of their own.
  std::size_t first = 0;
  const auto add = [&](std::size_t count, std::optional<views::Choice> choice) {
    const std::size_t top_k = scored.scores.top_k;
    file.add({.doc = request.document,
              .ids = std::span(ids).subspan(first, count),
              .spans = request.spans.empty() ? std::span(request.spans)
                                             : std::span(request.spans).subspan(first, count),
              .scores = std::span(scores).subspan(first, count),
              .top = std::span(top).subspan(first * top_k, count * top_k),
              .spans_origin = request.spans_origin,
              .choice = choice});
    first += count;
  };
  if (request.protocol != Protocol::choices) return add(ids.size(), std::nullopt);
  add(request.unscored.size(), std::nullopt);
  const std::vector<double> losses = sequence_losses(scored);
  const std::size_t picked = std::ranges::min_element(losses) - losses.begin();
  for (std::uint32_t i = 0; i < request.sequences.size(); ++i)
    add(request.sequences[i].scored, views::Choice{i, i == request.label, i == picked});
}

class EvalReport final : public Reducer {
 public:
  EvalReport(const EvalHead& head, Vocabulary vocabulary, const ReportOptions& report, Outputs& outputs,
             const CommandContext& context)
      : vocabulary_(std::move(vocabulary)),
        outputs_(report, outputs, &vocabulary_, {head.model, context.color}),
        protocol_(head.last_word ? Protocol::continuations : Protocol::documents),
        window_(head.window),
        may_reorder_(context.trusts_terminal()) {}

  void add(std::span<const std::string_view> records) override {
    const eval::ScoredRequest scored = request_from(records.front());
    protocol_ = scored.request.protocol;
    all_.add(scored);
    if (outputs_.debug_file() != nullptr) write_rows(scored, *outputs_.debug_file());
    if (!outputs_.wants_documents()) return;
    document_.add(scored);
    if (scored.request.ends_document) write_document(scored);
  }

  void finish() override {
    const views::SummaryFields summary = summary_of(all_, protocol_, window_);
    if (may_reorder_) return outputs_.finish(summary, results_of(protocol_));
    outputs_.finish(summary);
  }

 private:
  void write_document(const eval::ScoredRequest& last) {
    views::SummaryFields fields = fields_of(std::exchange(document_, {}), protocol_);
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
  bool may_reorder_;
  eval::Metrics all_;
  eval::Metrics document_;
};

}  // namespace

std::vector<std::string> names_in_rows_of_eval() {
  std::vector<std::string> names = {"choice_nll", "split_join", "truncated"};
  for (const Protocol protocol : {Protocol::documents, Protocol::continuations, Protocol::choices}) {
    for (const views::SummaryField& field : fields_of(eval::Metrics(), protocol))
      names.emplace_back(field.name);
  }
  return names;
}

// The model's context stays behind: the report wants only the targets.
std::string record_of(eval::ScoredRequest scored) {
  for (eval::Sequence& sequence : scored.request.sequences) {
    sequence.ids.erase(sequence.ids.begin(),
                       sequence.ids.end() - static_cast<std::ptrdiff_t>(sequence.scored));
  }
  return shards::pack(scored);
}

std::unique_ptr<Reducer> make_eval_reducer(const EvalHead& head, Vocabulary vocabulary,
                                           const ReportOptions& report, Outputs& outputs,
                                           const CommandContext& context) {
  return std::make_unique<EvalReport>(head, std::move(vocabulary), report, outputs, context);
}

}  // namespace tessera
