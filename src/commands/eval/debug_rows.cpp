// A scored request as the rows of a debug file.
#include <algorithm>

#include "commands/eval/report.h"
#include "commands/scoring_outputs.h"

namespace tessera {
namespace {

// The place of each target among the request's `shown` tokens.
std::vector<std::size_t> places_of_targets(const eval::Request& request, std::size_t shown) {
  std::vector<std::size_t> places(shown - request.unscored.size());
  for (std::size_t left = places.size(); left != 0;) {
    --shown;
    if (request.trained.empty() || request.trained[shown] != 0) places[--left] = shown;
  }
  return places;
}

}  // namespace

void write_rows(const eval::ScoredRequest& scored, bool has_baseline, views::DebugFile& file) {
  const eval::Request& request = scored.request;
  std::vector<std::int64_t> ids(request.unscored.size() + scored.scores.tokens.size(), views::kNoToken);
  DebugScores scores(ids.size(), scored.scores.top_k, has_baseline);
  const std::vector<std::size_t> places = places_of_targets(request, ids.size());
  std::size_t target = 0;
  for (const eval::Sequence& sequence : request.sequences) {
    for (const TokenId id : sequence.targets()) {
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
  if (request.protocol != eval::Protocol::choices) return add(ids.size(), std::nullopt);
  add(request.unscored.size(), std::nullopt);
  const std::vector<double> losses = sequence_losses(scored);
  const std::size_t picked = std::ranges::min_element(losses) - losses.begin();
  for (std::uint32_t i = 0; i < request.sequences.size(); ++i)
    add(request.sequences[i].scored.size(), views::Choice{i, i == request.label, i == picked});
}

}  // namespace tessera
