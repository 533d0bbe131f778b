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
struct shards::Members<eval::Passage> {
  static void list(auto& each, auto& passage) { each(passage.ids, passage.scored); }
};

template <>
struct shards::Members<eval::ScoredUnit> {
  static void list(auto& each, auto& scored) {
    auto& unit = scored.unit;
    each(unit.protocol, unit.document, unit.ends_document, unit.unscored, unit.passages, unit.spans,
         unit.spans_origin, unit.size.bytes, unit.size.words, unit.split_join, unit.truncated, unit.label,
         unit.choice_characters, scored.scores);
    each.appended(unit.origin.path, unit.origin.line, unit.origin.kept);
  }
};

namespace {

using eval::Protocol;

eval::ScoredUnit unit_from(std::string_view record) {
  auto scored = shards::unpack<eval::ScoredUnit>(record);
  const eval::Unit& unit = scored.unit;
  std::size_t targets = 0;
  for (const eval::Passage& passage : unit.passages) {
    shards::require_sound(passage.scored == passage.ids.size());
    targets += passage.scored;
  }
  shards::require_sound(
      unit.protocol <= eval::Protocol::choices && shards::covers(scored.scores, targets) &&
      (unit.passages.empty() || unit.label < unit.passages.size()) &&
      (unit.spans.empty() || unit.spans.size() == unit.unscored.size() + targets) &&
      (unit.protocol != eval::Protocol::choices || unit.choice_characters.size() == unit.passages.size()));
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

void write_rows(const eval::ScoredUnit& scored, views::DebugFile& file) {
  const eval::Unit& unit = scored.unit;
  std::vector<std::int64_t> ids(unit.unscored.begin(), unit.unscored.end());
  for (const eval::Passage& passage : unit.passages)
    ids.insert(ids.end(), passage.targets().begin(), passage.targets().end());
  std::vector<views::TokenScore> scores(unit.unscored.size());
  for (const TargetScore& score : scored.scores.tokens)
    scores.push_back({static_cast<float>(score.nll), score.entropy, score.rank});
  std::vector<views::Guess> top(unit.unscored.size() * scored.scores.top_k);
  for (const Candidate& candidate : scored.scores.candidates) top.push_back({candidate.id, candidate.value});

  // The question and each of its choices get a line of their own.
  std::size_t first = 0;
  const auto add = [&](std::size_t count, std::optional<views::Choice> choice) {
    const std::size_t top_k = scored.scores.top_k;
    file.add(
        {.doc = unit.document,
         .ids = std::span(ids).subspan(first, count),
         .spans = unit.spans.empty() ? std::span(unit.spans) : std::span(unit.spans).subspan(first, count),
         .scores = std::span(scores).subspan(first, count),
         .top = std::span(top).subspan(first * top_k, count * top_k),
         .spans_origin = unit.spans_origin,
         .choice = choice});
    first += count;
  };
  if (unit.protocol != Protocol::choices) return add(ids.size(), std::nullopt);
  add(unit.unscored.size(), std::nullopt);
  const std::vector<double> losses = passage_losses(scored);
  const std::size_t picked = std::ranges::min_element(losses) - losses.begin();
  for (std::uint32_t i = 0; i < unit.passages.size(); ++i)
    add(unit.passages[i].scored, views::Choice{i, i == unit.label, i == picked});
}

class EvalReport final : public Reducer {
 public:
  EvalReport(const EvalHead& head, Vocabulary vocabulary, const ReportOptions& report, Outputs& outputs,
             ColorChoice color)
      : vocabulary_(std::move(vocabulary)),
        outputs_(report, outputs, &vocabulary_, {head.model, color}),
        protocol_(head.last_word ? Protocol::continuations : Protocol::documents),
        window_(head.window) {}

  void add(std::span<const std::string_view> records) override {
    const eval::ScoredUnit scored = unit_from(records.front());
    protocol_ = scored.unit.protocol;
    all_.add(scored);
    if (outputs_.debug_file() != nullptr) write_rows(scored, *outputs_.debug_file());
    if (!outputs_.wants_documents()) return;
    document_.add(scored);
    if (scored.unit.ends_document) write_document(scored);
  }

  void finish() override { outputs_.finish(summary_of(all_, protocol_, window_), results_of(protocol_)); }

 private:
  void write_document(const eval::ScoredUnit& last) {
    views::SummaryFields fields = fields_of(std::exchange(document_, {}), protocol_);
    if (protocol_ == Protocol::choices) fields.push_back({"choice_nll", passage_losses(last)});
    if (protocol_ != Protocol::documents) {
      fields.push_back({"split_join", last.unit.split_join});
      fields.push_back({"truncated", last.unit.truncated});
    }
    const auto& [path, line, kept] = last.unit.origin;
    outputs_.add_document(last.unit.document, std::move(fields),
                          line == 0 ? "" : origin_of(path, line, kept));
    outputs_.flush();
  }

  Vocabulary vocabulary_;
  ScoringOutputs outputs_;
  Protocol protocol_;
  std::uint64_t window_;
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
std::string record_of(eval::ScoredUnit scored) {
  for (eval::Passage& passage : scored.unit.passages) {
    passage.ids.erase(passage.ids.begin(), passage.ids.end() - static_cast<std::ptrdiff_t>(passage.scored));
  }
  return shards::pack(scored);
}

std::unique_ptr<Reducer> make_eval_reducer(const EvalHead& head, Vocabulary vocabulary,
                                           const ReportOptions& report, Outputs& outputs,
                                           const CommandContext& context) {
  return std::make_unique<EvalReport>(head, std::move(vocabulary), report, outputs, context.color);
}

}  // namespace tessera
