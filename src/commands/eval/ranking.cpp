#include "commands/eval/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/escape.h"

namespace tessera {
namespace {

double bits_per_weight(const ModelFacts& model) {
  return 8 * static_cast<double>(model.bytes) / static_cast<double>(model.weights);
}

std::string note_on(const ModelFacts& model) {
  if (model.also_quantizes.empty()) return "";
  std::string left_out;
  for (const std::string& name : model.also_quantizes) left_out += (left_out.empty() ? "" : " and ") + name;
  return fmt::format("scored on its weights alone, though it also quantizes {}", escaped(left_out));
}

}  // namespace

views::SummaryFields with_model(views::SummaryFields fields, const ModelFacts& model) {
  fields.push_back({"model", model.name});
  fields.push_back({"model_bytes", model.bytes});
  if (model.bytes == 0) fields.back().value = std::nan("");
  fields.push_back({"bits_per_weight", bits_per_weight(model)});
  if (model.also_quantizes.empty()) return fields;
  fields.push_back({"also_quantizes", model.also_quantizes});
  fields.push_back({"note", note_on(model)});
  return fields;
}

views::Ranking rank_models(const EvalHead& head, std::span<const ModelFacts> models,
                           std::span<const eval::Metrics> metrics, eval::Protocol protocol) {
  const bool has_choices = protocol == eval::Protocol::choices;
  views::Ranking ranking{.baseline = head.baseline,
                         .baseline_perplexity = metrics.front().paired.baseline_perplexity(),
                         .tokens = metrics.front().totals.tokens,
                         .window = head.window};
  if (protocol != eval::Protocol::documents)
    ranking.accuracy_name = has_choices ? "choice_accuracy" : "greedy_accuracy";
  for (std::size_t i = 0; i < models.size(); ++i) {
    const eval::Metrics& own = metrics[i];
    ranking.models.push_back({.name = models[i].name,
                              .bytes = models[i].bytes,
                              .bits_per_weight = bits_per_weight(models[i]),
                              .perplexity = own.totals.perplexity(),
                              .accuracy = own.share(has_choices ? own.correct.choices : own.correct.records),
                              .kl = own.paired.kl(),
                              .kl_stderr = own.paired.kl_stderr(),
                              .top1_agreement = own.paired.top1_agreement(),
                              .note = note_on(models[i])});
  }
  return ranking;
}

void PartTotals::add(const eval::ScoredRequest& scored) {
  if (scored.request.sequences.empty()) return;
  const auto [first, count] = eval::counted_targets(scored.request);
  for (std::size_t part = 0; part < kls_.size(); ++part) {
    for (std::size_t i = first; i < first + count; ++i)
      kls_[part].add(head_.parts[part].differs ? scored.part_kls[part][i] : 0);
    kls_[part].end_cluster();
  }
}

views::PartRanking PartTotals::rank(views::Ranking whole, Log& log) const {
  constexpr std::string_view kDivisions[] = {"", "kind", "layer", "tensor"};
  const double whole_kl = whole.models.front().kl;
  std::vector<views::RankedPart> parts;
  for (const eval::Part& part : head_.parts) {
    const ClusteredMean& kl = kls_[parts.size()];
    parts.push_back({part.name, part.pattern, kl.mean(), kl.standard_error(), part.bytes, part.baseline_bytes,
                     part.differs});
  }
  std::ranges::stable_sort(parts, std::greater(), &views::RankedPart::kl);
  constexpr double kRounding = 1e-5;
  if (!parts.empty() && parts.front().kl > 2 * whole_kl + kRounding) {
    log.warn(
        "{} alone has more than twice the KL of the whole model, so other parts make up for it, as where AWQ "
        "or SmoothQuant has moved scales between tensors; such parts mean little one by one",
        parts.front().name);
  }
  return {std::move(whole), kDivisions[static_cast<std::size_t>(head_.division)], std::move(parts)};
}

}  // namespace tessera
