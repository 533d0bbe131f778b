#include "commands/eval/report.h"

#include <algorithm>
#include <utility>

#include "commands/eval/ranking.h"
#include "commands/output_names.h"
#include "commands/per_document.h"
#include "commands/scoring_outputs.h"

namespace tessera {
namespace {

using eval::Protocol;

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

bool writes_page(const EvalHead& head, const ReportOptions& report) {
  return head.ranks() && views::format_of(report.output) == views::Format::html;
}

class EvalReport final : public Reducer {
 public:
  EvalReport(const EvalHead& head, Vocabulary vocabulary, const ReportOptions& report, Outputs& outputs,
             const CommandContext& context)
      : head_(head),
        vocabulary_(std::move(vocabulary)),
        page_(writes_page(head, report) ? &outputs.open(report.output) : nullptr),
        outputs_(without_page(head, report), outputs),
        context_(context),
        protocol_(head.last_word ? Protocol::continuations : Protocol::documents),
        has_baseline_(!head.baseline.empty()),
        models_(head.later_models) {
    models_.insert(models_.begin(), head.model);
    all_.resize(models_.size());
    document_.resize(models_.size());
    if (!outputs_.wants_debug_file()) return;
    const std::string& name = head.model.name;
    const std::string title = has_baseline_ ? fmt::format("{} against {}", name, head.baseline) : name;
    outputs_.start_debug_file(vocabulary_,
                              {.title = title, .color = context.color, .has_baseline = has_baseline_});
  }

  void add(std::span<const std::string_view> records) override {
    const eval::ScoredRequest scored = request_from(records.front(), head_);
    const std::size_t model = records_++ % models_.size();
    protocol_ = scored.request.protocol;
    all_[model].add(scored);
    parts_.add(scored);
    if (outputs_.debug_file() != nullptr) write_rows(scored, has_baseline_, *outputs_.debug_file());
    if (!outputs_.wants_documents()) return;
    document_[model].add(scored);
    if (scored.request.ends_document) write_document(scored, model);
  }

  Summary finish() override {
    shards::require_sound(records_ % models_.size() == 0);
    if (models_.size() > 1) return finish_models();
    if (head_.division != eval::Division::none) return finish_parts();
    if (context_.trusts_terminal()) return outputs_.finish(summary_of_model(0), results_of(protocol_));
    return outputs_.finish(summary_of_model(0));
  }

 private:
  views::SummaryFields summary_of_model(std::size_t model) const {
    views::SummaryFields summary = summary_of(all_[model], protocol_, head_.window);
    if (has_baseline_) summary = with_baseline(std::move(summary), all_[model], protocol_);
    summary = with_model(std::move(summary), models_[model]);
    if (has_baseline_) summary.push_back({"baseline", head_.baseline});
    return summary;
  }

  Summary finish_models() {
    std::vector<JsonObject> summaries(models_.size());
    for (std::size_t i = 0; i < models_.size(); ++i) summaries[i] = views::json_of(summary_of_model(i));
    const views::Ranking ranking = rank_models(head_, models_, all_, protocol_);
    if (page_ != nullptr) page_->write(views::ranking_page(ranking));
    return outputs_.finish_with_table({}, JsonObject().add("models", summaries).line(),
                                      views::ranking_table(ranking, outputs_.uses_color(context_.color)));
  }

  Summary finish_parts() {
    const views::SummaryFields summary = summary_of_model(0);
    const views::PartRanking ranking =
        parts_.rank(rank_models(head_, models_, all_, protocol_), context_.log);
    if (page_ != nullptr) page_->write(views::parts_page(ranking));
    return outputs_.finish_with_table(
        summary, views::json_of(summary).add("parts", views::parts_json(ranking.parts)).line(),
        views::parts_table(ranking, outputs_.uses_color(context_.color)));
  }

  void write_document(const eval::ScoredRequest& last, std::size_t model) {
    const eval::Metrics document = std::exchange(document_[model], {});
    views::SummaryFields fields = fields_of(document, protocol_);
    if (has_baseline_) fields = with_baseline(std::move(fields), document, protocol_);
    if (protocol_ == Protocol::choices) fields.push_back({"choice_nll", sequence_losses(last)});
    if (protocol_ != Protocol::documents) fields.push_back({"split_join", last.request.split_join});
    if (protocol_ != Protocol::documents || !last.request.trained.empty())
      fields.push_back({"truncated", last.request.truncated});
    if (models_.size() > 1) fields.push_back({"model", models_[model].name});
    const auto& [path, line, kept] = last.request.origin;
    outputs_.add_document(last.request.document, std::move(fields),
                          line == 0 ? "" : origin_of(path, line, kept));
    outputs_.flush();
  }

  EvalHead head_;
  Vocabulary vocabulary_;
  OutputFile* page_;
  ScoringOutputs outputs_;
  const CommandContext& context_;
  Protocol protocol_;
  bool has_baseline_;
  std::vector<ModelFacts> models_;
  std::vector<eval::Metrics> all_;  // these two for each model
  std::vector<eval::Metrics> document_;
  PartTotals parts_{head_};
  std::uint64_t records_ = 0;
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

std::vector<std::string> names_in_rows_of_eval(std::size_t models) {
  std::vector<std::string> names = {"choice_nll", "split_join", "truncated"};
  if (models > 1) names.emplace_back("model");
  for (const Protocol protocol : {Protocol::documents, Protocol::continuations, Protocol::choices}) {
    for (const views::SummaryField& field : with_baseline(fields_of(eval::Metrics(), protocol), {}, protocol))
      names.emplace_back(field.name);
  }
  return names;
}

ReportOptions without_page(const EvalHead& head, ReportOptions report) {
  if (writes_page(head, report)) report.output.clear();
  return report;
}

void check_debug_file(std::size_t models, const ReportOptions& report) {
  if (models > 1 && !report.debug_file.empty())
    fail_usage("--debug-file shows the tokens of one model, and there are {}; give one --model", models);
}

std::unique_ptr<Reducer> make_eval_reducer(const EvalHead& head, Vocabulary vocabulary,
                                           const ReportOptions& report, Outputs& outputs,
                                           const CommandContext& context) {
  check_debug_file(1 + head.later_models.size(), report);
  if (!head.ranks() && views::format_of(report.output) == views::Format::html) {
    refuse_misnamed(report.output, report.json ? "json" : "text",
                    "for a page of one model's tokens, give this name to " + setting("debug_file"));
  }
  auto reducer = std::make_unique<EvalReport>(head, std::move(vocabulary), report, outputs, context);
  refuse_misnamed(without_page(head, report));
  return reducer;
}

}  // namespace tessera
