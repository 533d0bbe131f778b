// `compare`: predictions beside their targets, decoded, with metrics.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/input_file.h"
#include "base/json_writer.h"
#include "base/outputs.h"
#include "commands/commands.h"
#include "commands/compare/padding.h"
#include "commands/compare/sequence_metrics.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/unknown_ids.h"
#include "token_files/token_reader.h"
#include "views/comparison.h"
#include "views/display.h"
#include "views/page.h"

namespace tessera {
namespace {

struct CompareOptions {
  std::string predictions;
  std::string targets;
  std::string sources;      // may be empty
  TokenInputOptions input;  // how to read all three
  bool skip_special = false;
  TokenizerOptions tokenizer;

  std::string output;
  std::optional<views::Format> format;
  bool mismatches = false;
  bool json = false;
};

Sequences read_sequences(const std::string& path, const CompareOptions& options, const Vocabulary& vocabulary,
                         Log& log) {
  TokenInputOptions input = options.input;
  input.paths = {path};
  input.is_one_of_several = true;
  input.labels = LabelUse::ignore;
  input.allow_unknown = true;
  TokenReader reader(input, vocabulary, log);
  Sequences sequences;
  for (std::vector<TokenId> ids; reader.read_document(ids);) sequences.push_back(ids);
  return sequences;
}

std::vector<views::Figure> figures_of(const SequenceMetrics& metrics) {
  const auto score = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.2f}", value); };
  std::vector<views::Figure> figures = {{"documents", views::with_commas(metrics.documents)},
                                        {"mismatches", views::with_commas(metrics.mismatches)},
                                        {"exact match", score(metrics.exact_match)},
                                        {"token F1", score(metrics.token_f1)},
                                        {"BLEU", score(metrics.bleu)}};
  if (metrics.unknown_tokens > 0U)
    figures.push_back({"unknown tokens", views::with_commas(*metrics.unknown_tokens)});
  return figures;
}

std::string json_of(const SequenceMetrics& metrics) {
  JsonObject object;
  object.add("documents", metrics.documents)
      .add("exact_match", metrics.exact_match)
      .add("token_f1", metrics.token_f1)
      .add("bleu", metrics.bleu);
  if (metrics.unknown_tokens) object.add("unknown_tokens", *metrics.unknown_tokens);
  return object.line();
}

// Standard output gets the rows or the summary, never a mixture that no program could read.
void report(std::span<const views::Pair> pairs, const SequenceMetrics& metrics, const CompareOptions& options,
            const Vocabulary& vocabulary, const CommandContext& context) {
  const std::vector<views::Figure> summary = figures_of(metrics);
  const views::Format format = options.format.value_or(views::format_of(options.output));
  TokenInputOptions sequences = options.input;
  sequences.paths.push_back(options.sources);
  Outputs outputs(join_paths({sequences.files(), options.tokenizer.files()}), context.memory);
  refuse_misnamed(options.output, format);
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

Summary run_compare(CompareOptions options, const CommandContext& context) {
  if (std::ranges::count(std::vector{options.predictions, options.targets, options.sources}, "-") > 1) {
    fail_usage("standard input can be read only once; name files for the others");
  }
  options.input.paths = {options.targets, options.predictions};
  const auto tokenizer = load_tokenizer_for(options.input, options.tokenizer, context.log);
  const Vocabulary& vocabulary = tokenizer->vocabulary();

  Sequences targets = read_sequences(options.targets, options, vocabulary, context.log);
  const auto read_as_many = [&](const std::string& path) {
    Sequences sequences = read_sequences(path, options, vocabulary, context.log);
    if (sequences.size() != targets.size()) {
      fail("{}: it has {} sequences, but {} has {}; give each file a line or row for every example",
           input_name(path), sequences.size(), input_name(options.targets), targets.size());
    }
    return sequences;
  };
  Sequences predictions = read_as_many(options.predictions);
  Sequences sources = options.sources.empty() ? Sequences() : read_as_many(options.sources);

  UnknownIdWarning warning(vocabulary, context.log);
  const auto trim = [&](Sequences& sequences, const std::string& path) {
    const auto pad = static_cast<TokenId>(options.input.pad_id.value_or(kIgnoredLabel));
    const bool eos_fills = drop_padding(sequences, pad, vocabulary);
    if (options.skip_special) drop_special(sequences, vocabulary);
    for (const std::vector<TokenId>& ids : sequences) warning.check(ids, path);
    return eos_fills;
  };
  trim(targets, options.targets);
  if (trim(predictions, options.predictions))
    drop_eos_unless_targets_have_it(predictions, targets, vocabulary);
  trim(sources, options.sources);
  drop_start_token(predictions, targets, vocabulary);

  const Sequences comparable = with_unmatched_unknowns(predictions, vocabulary.unknown);

  std::vector<views::Pair> pairs;
  for (std::size_t doc = 0; doc < targets.size(); ++doc) {
    if (options.mismatches && comparable[doc] == targets[doc]) continue;
    pairs.push_back({doc, std::nullopt, predictions[doc], comparable[doc], targets[doc]});
    if (!sources.empty()) pairs.back().source = sources[doc];
  }
  SequenceMetrics metrics = measure_sequences(comparable, targets);
  if (const std::optional<TokenId> unknown = vocabulary.unknown)
    metrics.unknown_tokens = count_of(*unknown, predictions) + count_of(*unknown, targets);
  report(pairs, metrics, options, vocabulary, context);
  return json_of(metrics);
}

}  // namespace

Command compare_command() {
  Command command("compare", "Show predictions beside targets, decoded, with metrics");
  auto& options = command.keep<CompareOptions>();

  command.group("Input");
  command.option("--predictions", "FILE", options.predictions, "Token file with a sequence for each example")
      .required();
  command.option("--targets", "FILE", options.targets, "What the predictions should have been").required();
  command.option("--sources", "FILE", options.sources, "What the model was given");
  command.option("--pad-id", "N", options.input.pad_id, "Drop this id too from the end of each sequence")
      .between(INT32_MIN, INT32_MAX);
  command.flag("--skip-special", options.skip_special,
               "Drop -100 and special tokens, but not the unknown token, everywhere");
  add_file_choice_options(command, options.input.choice);
  add_ids_format_option(command, options.input.format);
  add_dtype_option(command, options.input.dtype);

  add_view_options(command, options.output, options.format);
  command.flag("--mismatches", options.mismatches, "Keep only the wrong rows");
  command.flag("--json", options.json, "Print the summary as JSON; the rows go only to -o");

  add_tokenizer_options(command, options.tokenizer);

  command.examples = {
      "tessera compare --predictions out.npy --targets labels.npy --pad-id 50256 --json",
      "tessera compare --predictions out.ids --targets gold.ids --labels labels.txt -o diff.html"};
  command.run = [&options](const CommandContext& context) { return run_compare(options, context); };
  return command;
}

}  // namespace tessera
