#include "commands/compare.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/input_file.h"
#include "base/outputs.h"
#include "commands/compare/sequence_metrics.h"
#include "token_files/token_reader.h"
#include "views/comparison.h"
#include "views/display.h"
#include "views/page.h"

namespace tessera {
namespace {

Sequences read_sequences(const std::string& path, const CompareOptions& options,
                         const Vocabulary& vocabulary) {
  const TokenInputOptions input{.paths = {path}, .allow_ignored = true, .pad_id = options.pad_id};
  TokenReader reader(input, vocabulary);
  const TokenId pad = options.pad_id ? static_cast<TokenId>(*options.pad_id) : kIgnoredId;
  Sequences sequences;
  for (std::vector<TokenId> ids; reader.read_document(ids); sequences.push_back(ids)) {
    while (!ids.empty() && (ids.back() == kIgnoredId || ids.back() == pad)) ids.pop_back();
  }
  return sequences;
}

std::vector<views::Figure> figures_of(const SequenceMetrics& metrics) {
  const auto score = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.2f}", value); };
  return {{"documents", views::with_commas(metrics.documents)},
          {"mismatches", views::with_commas(metrics.mismatches)},
          {"exact match", score(metrics.exact_match)},
          {"token F1", score(metrics.token_f1)},
          {"BLEU", score(metrics.bleu)}};
}

std::string json_of(const SequenceMetrics& metrics) {
  const auto score = [](double value) { return std::isnan(value) ? "null" : fmt::format("{}", value); };
  return fmt::format("{{\"documents\":{},\"exact_match\":{},\"token_f1\":{},\"bleu\":{}}}\n",
                     metrics.documents, score(metrics.exact_match), score(metrics.token_f1),
                     score(metrics.bleu));
}

// Standard output gets the rows or the summary, never a mixture that no program could read.
void report(std::span<const views::Pair> pairs, const SequenceMetrics& metrics, const CompareOptions& options,
            const Vocabulary& vocabulary, const CommandContext& context) {
  const std::vector<views::Figure> summary = figures_of(metrics);
  const views::Format format = options.format.value_or(views::format_of(options.output));
  const TokenInputOptions sequences{.paths = {options.predictions, options.targets, options.sources}};
  Outputs outputs(join_paths({sequences.files(), options.tokenizer.files()}));
  const bool has_own_file = !is_standard(options.output);
  if (has_own_file || !options.json) {
    views::TextOutput out(outputs.open(options.output));
    const std::string title = fmt::format("{} against {}", views::short_name(options.predictions),
                                          views::short_name(options.targets));
    views::write_comparison(format, pairs, summary,
                            {out, vocabulary, title, false, uses_color(context.color, out.is_terminal())});
    out.finish();
  }
  if (has_own_file || options.json) {
    OutputFile& out = outputs.open("-");
    out.write(options.json ? json_of(metrics)
                           : views::summary_lines(summary, uses_color(context.color, out.is_terminal())));
  } else if (format != views::Format::table) {
    for (const views::Figure& figure : summary) context.log.info("{}: {}", figure.name, figure.value);
  }
  outputs.commit();
}

}  // namespace

void run_compare(const CompareOptions& options, const CommandContext& context) {
  if (std::ranges::count(std::vector{options.predictions, options.targets, options.sources}, "-") > 1) {
    fail_usage("standard input can be read only once; name files for the others");
  }
  const auto tokenizer = load_tokenizer(options.tokenizer, context.log);
  const Vocabulary& vocabulary = tokenizer->vocabulary();

  const Sequences targets = read_sequences(options.targets, options, vocabulary);
  const auto read_as_many = [&](const std::string& path) {
    Sequences sequences = read_sequences(path, options, vocabulary);
    if (sequences.size() != targets.size()) {
      fail("{}: it has {} sequences, but {} has {}; give each file a line or row for every example",
           input_name(path), sequences.size(), input_name(options.targets), targets.size());
    }
    return sequences;
  };
  const Sequences predictions = read_as_many(options.predictions);
  const Sequences sources = options.sources.empty() ? Sequences() : read_as_many(options.sources);

  std::vector<views::Pair> pairs;
  for (std::size_t doc = 0; doc < targets.size(); ++doc) {
    if (options.mismatches && predictions[doc] == targets[doc]) continue;
    pairs.push_back({doc, std::nullopt, predictions[doc], targets[doc]});
    if (!sources.empty()) pairs.back().source = sources[doc];
  }
  report(pairs, measure_sequences(predictions, targets), options, vocabulary, context);
}

}  // namespace tessera
