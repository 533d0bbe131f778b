// The records of `score`, and their reducer, which writes the summary and the files that were asked for.
#pragma once

#include "commands/fingerprints.h"
#include "commands/score.h"
#include "commands/score_records.h"

namespace tessera {

struct ScoreHead {
  std::string title;  // of a debug file
  std::string weights;
  ScoreSettings settings;
  TokenizerOptions tokenizer;
  ScoreLayout layout;
  bool has_details = false;
  bool has_baseline = false;
};

struct ScoreRecord {
  std::uint64_t batch = 0;
  ScoreBlock block;
  std::vector<std::int64_t>
      input_ids;  // for a debug file, if the batch has them: one for each position, or -1 for padding
};

template <>
struct shards::Members<ScoreHead> {
  static void list(auto& each, auto& head) {
    auto& settings = head.settings;
    each(head.title, head.weights, settings.shift, settings.loss.z_loss, settings.loss.label_smoothing,
         head.tokenizer, head.layout, head.has_details);
    each(head.tokenizer.special, head.has_baseline);
  }
};

template <>
struct shards::Members<ScoreRecord> {
  static void list(auto& each, auto& record) {
    auto& block = record.block;
    each(record.batch, block.first, block.source, block.vocabulary, block.ids, block.scored, block.partials);
    each(record.input_ids, block.baseline_source, block.partials.baseline, block.partials.divergences);
    each(block.document_starts);
  }
};

std::unique_ptr<Reducer> make_score_reducer(ScoreHead head, const ReportOptions& report, Outputs& outputs,
                                            const CommandContext& context);

}  // namespace tessera
