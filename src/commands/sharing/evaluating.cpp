// A part of `eval` has a record for each window or record, with its scores.
#include <algorithm>

#include "commands/eval/report.h"
#include "commands/sharing/fingerprints.h"
#include "commands/sharing/job.h"
#include "commands/sharing/score_members.h"
#include "eval/runner.h"

namespace tessera {
namespace sharing {

// Of the options, only those that the report reads are packed.
struct EvalHead {
  EvalOptions options;
  std::uint32_t vocabulary = 0;  // the model's
  bool has_details = false;
};

}  // namespace sharing

template <>
struct shards::Members<sharing::EvalHead> {
  static void list(auto& each, auto& head) {
    each(head.options.model, head.options.last_word, head.options.tokenizer, head.vocabulary,
         head.has_details);
  }
};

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
  }
};

namespace sharing {
namespace {

// The model's context stays behind: the report wants only the targets.
std::string record_of(eval::ScoredUnit scored) {
  for (eval::Passage& passage : scored.unit.passages) {
    passage.ids.erase(passage.ids.begin(), passage.ids.end() - static_cast<std::ptrdiff_t>(passage.scored));
  }
  return shards::pack(scored);
}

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

// Only a debug file shows text, so without one the tokenizer need not be on this machine.
Vocabulary vocabulary_for(const EvalHead& head) {
  if (head.options.scoring.debug_file.empty()) return {};
  if (!head.options.tokenizer.name.empty())
    return load_tokenizer(head.options.tokenizer)->vocabulary().copy();
  constexpr std::uint32_t kMaxNameless = 1 << 24;
  shards::require_sound(head.vocabulary <= kMaxNameless);
  return eval::nameless_vocabulary(head.vocabulary);
}

class EvalJoin final : public Join {
 public:
  EvalJoin(EvalHead head, const MergeOptions& request, const CommandContext& context)
      : head_(std::move(head)),
        vocabulary_(vocabulary_for(head_)),
        report_(head_.options, vocabulary_, join_paths({request.inputs, head_.options.tokenizer.files()}),
                context.color) {}

  void add(std::span<const std::string_view> records) override { report_.add(unit_from(records.front())); }
  void finish() override { report_.finish(); }

 private:
  EvalHead head_;
  Vocabulary vocabulary_;
  eval::Report report_;
};

}  // namespace

std::unique_ptr<Join> make_eval_join(std::string_view head_bytes, const MergeOptions& request,
                                     const CommandContext& context) {
  auto head = shards::unpack<EvalHead>(head_bytes);
  shards::require_details(head.has_details, request.outputs.debug_file);
  head.options.scoring = request.outputs;
  if (!request.tokenizer.empty()) head.options.tokenizer.name = request.tokenizer;
  return std::make_unique<EvalJoin>(std::move(head), request, context);
}

}  // namespace sharing

void run_shared(const EvalOptions& options, const SharingOptions& sharing, const CommandContext& context) {
  if (sharing::is_plain_run(sharing, context)) return run_eval(options, context);

  const std::unique_ptr<Model> model = open_model(options.model, options.scoring.precision);
  const eval::Plan plan(options, model->info());
  sharing::EvalHead head{options, static_cast<std::uint32_t>(model->info().vocabulary),
                         !options.scoring.debug_file.empty()};
  head.options.tokenizer = plan.tokenizer_options();
  const auto work = [&](const shards::Cell& cell, const shards::ByteSink& add_record) {
    eval::score_units(plan, cell.rows, *model, context,
                      [&](const eval::ScoredUnit& scored) { add_record(sharing::record_of(scored)); });
  };
  const sharing::Identity run = sharing::identify(plan, model->info(), context.pool);
  sharing::run_job({.command = "eval",
                    .fingerprint = run.fingerprint,
                    .head = shards::pack(head),
                    .request = {.inputs = run.inputs, .outputs = options.scoring},
                    .work = work},
                   sharing, context);
}

}  // namespace tessera
