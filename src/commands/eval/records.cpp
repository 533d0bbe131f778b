#include "commands/eval/records.h"

#include <algorithm>

#include "commands/score_records.h"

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
    each(scored.part_kls);
  }
};

// The model's context stays behind: the report wants only the targets.
std::string record_of(eval::ScoredRequest scored) {
  for (eval::Sequence& sequence : scored.request.sequences) sequence.ids = sequence.targets();
  return shards::pack(scored);
}

eval::ScoredRequest request_from(std::string_view record, const EvalHead& head) {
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
      request.protocol <= eval::Protocol::choices &&
      shards::covers(scored.scores, targets, !head.baseline.empty()) &&
      (request.sequences.empty() || request.label < request.sequences.size()) &&
      (request.spans.empty() || request.spans.size() == shown) &&
      (request.trained.empty() || (request.protocol == eval::Protocol::documents &&
                                   request.trained.size() == shown && trained >= targets)) &&
      (scored.baseline_correct.empty() || scored.baseline_correct.size() == targets) &&
      (request.protocol != eval::Protocol::choices ||
       request.choice_characters.size() == request.sequences.size()));
  const auto fits = [&](const std::vector<float>& kls, const eval::Part& part) {
    return kls.size() == (part.differs ? targets : 0);
  };
  shards::require_sound(std::ranges::equal(scored.part_kls, head.parts, fits));
  return scored;
}

}  // namespace tessera
