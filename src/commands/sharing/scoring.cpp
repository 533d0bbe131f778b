// A part of `score` has a record for each piece: its targets, whole, and their partial results.
#include <algorithm>

#include "commands/score/inputs.h"
#include "commands/score/report.h"
#include "commands/sharing/fingerprints.h"
#include "commands/sharing/job.h"
#include "commands/sharing/score_members.h"

namespace tessera {
namespace sharing {

// Of the options, only those that the report reads are packed.
struct ScoreHead {
  ScoreOptions options;
  ScoreLayout layout;
  bool has_details = false;
};

}  // namespace sharing

template <>
struct shards::Members<sharing::ScoreHead> {
  static void list(auto& each, auto& head) {
    each(head.options.targets, head.options.weights, head.options.shift, head.options.loss.z_loss,
         head.options.loss.label_smoothing, head.options.tokenizer, head.layout, head.has_details);
  }
};

template <>
struct shards::Members<ScorePiece> {
  static void list(auto& each, auto& piece) {
    each(piece.batch, piece.first, piece.source, piece.vocabulary, piece.ids, piece.scored, piece.partials);
  }
};

namespace sharing {
namespace {

ScorePiece piece_from(std::string_view record) {
  auto piece = shards::unpack<ScorePiece>(record);
  const std::vector<std::uint32_t>& scored = piece.scored;
  shards::require_sound(shards::covers(piece.partials, scored.size()) &&
                        std::ranges::adjacent_find(scored, std::greater_equal()) == scored.end() &&
                        (scored.empty() || scored.back() < piece.ids.size()));
  return piece;
}

// --per-token pads each sequence to the longest that the head names, before any record has borne that out.
bool is_possible(const Shape& targets, std::uint64_t part_bytes) {
  std::uint64_t count = 0;
  return targets.size() < 2 ||
         (targets.size() == 2 && !__builtin_mul_overflow(targets[0], targets[1], &count) &&
          count <= part_bytes);
}

class ScoreJoin final : public Join {
 public:
  ScoreJoin(ScoreHead head, InputPaths inputs, const CommandContext& context)
      : head_(std::move(head)),
        report_(head_.options, head_.layout, join_paths({inputs, head_.options.tokenizer.files()}), context) {
    pass_finished_batches();
  }

  void add(std::span<const std::string_view> records) override {
    ScorePiece piece = piece_from(records.front());
    for (const std::string_view record : records.subspan(1)) {
      const ScorePiece next = piece_from(record);
      if (next.ids != piece.ids || next.scored != piece.scored ||
          next.partials.top_k != piece.partials.top_k) {
        fail("its vocabulary shards saw different targets; give all shards the same files");
      }
      merge(piece.partials, next.partials);
    }
    shards::require_sound(piece.batch == batch_ && batch_ < head_.layout.size() && piece.first == position_ &&
                          piece.ids.size() <= count_of(head_.layout[batch_]) - position_);
    report_.add(piece);
    position_ += piece.ids.size();
    pass_finished_batches();
  }

  void finish() override {
    if (batch_ != head_.layout.size()) fail("the parts end before their targets do; run the shards again");
    report_.finish();
  }

 private:
  void pass_finished_batches() {
    for (; batch_ < head_.layout.size() && position_ == count_of(head_.layout[batch_]); ++batch_)
      position_ = 0;
  }

  ScoreHead head_;
  ScoreReport report_;
  std::size_t batch_ = 0;  // these two say where the next piece must start
  std::uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Join> make_score_join(std::string_view head_bytes, const MergeOptions& request,
                                      const CommandContext& context) {
  auto head = shards::unpack<ScoreHead>(head_bytes);
  for (const Shape& targets : head.layout) shards::require_sound(is_possible(targets, request.part_bytes));
  shards::require_details(head.has_details, request.outputs.debug_file);
  head.options.scoring = request.outputs;
  head.options.per_token = request.per_token;
  if (!request.tokenizer.empty()) head.options.tokenizer.name = request.tokenizer;
  return std::make_unique<ScoreJoin>(std::move(head), request.inputs, context);
}

}  // namespace sharing

void run_shared(const ScoreOptions& options, const SharingOptions& sharing, const CommandContext& context) {
  if (sharing::is_plain_run(sharing, context)) return run_score(options, context);

  check_score_options(options);
  const sharing::Identity run = sharing::identify(options);
  sharing::Job job{
      .command = "score",
      .fingerprint = run.fingerprint,
      .request = {.inputs = run.inputs, .outputs = options.scoring, .per_token = options.per_token}};

  ScoreInputs inputs(options);
  sharing::ScoreHead head{options, inputs.layout(), !options.scoring.debug_file.empty()};
  if (!options.batches.empty()) head.options.targets = options.batches.front();  // the debug file's title
  job.head = shards::pack(head);
  job.work = [&](const shards::Cell& cell, const shards::ByteSink& add_record) {
    score_locally(options, inputs, cell.rows, cell.vocabulary, context,
                  [&](ScorePiece&& piece) { add_record(shards::pack(piece)); });
    context.progress.finish();
  };
  sharing::run_job(job, sharing, context);
}

}  // namespace tessera
