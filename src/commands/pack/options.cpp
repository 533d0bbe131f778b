#include "commands/pack/options.h"

#include <algorithm>

#include "base/error.h"
#include "commands/output_names.h"

namespace tessera {
namespace {

void check_pack_output(const TokenOutputOptions& output, const PackOptions& options) {
  refuse_sharing_with_tokens(output.path, options.per_document, "per_document");
  refuse_sharing_with_tokens(output.path, options.json ? "-" : "", "json");
  if (!output.kept_names.empty() && !holds_labels(output.chosen_format()))
    fail_usage("only jsonl and parquet hold the fields of {}; write one of those", setting("keep"));
  refuse_misnamed(output.path, output.chosen_format());
}

pack::BorderRule choose_borders(const PackOptions& options, const pack::Settings& settings,
                                const Vocabulary& vocabulary) {
  pack::BorderRule borders{.is_chosen = options.names_marker() || options.no_eos};
  const BosEos tokens =
      borders.is_chosen ? choose_bos_eos(options.marker, vocabulary) : BosEos{.eos = vocabulary.eos};
  if (tokens.bos) borders.marker = {*tokens.bos, true};
  if (tokens.eos) borders.marker = {*tokens.eos, false};

  // Text ids are left out, as they are also how one looks into a file that is a single document.
  const TokenFormat format = settings.output.chosen_format();
  const bool records_documents = holds_labels(format) || format == TokenFormat::megatron;
  borders.must_be_many = settings.shuffle || settings.holdout || settings.tokens;
  borders.are_needed = borders.must_be_many || settings.rows.fit || !options.per_document.empty() ||
                       (records_documents && !settings.rows.length);
  return borders;
}

std::optional<TokenId> choose_pad_id(const PackOptions& options, const TokenOrigin& origin,
                                     const Vocabulary& vocabulary) {
  if (const std::optional<std::uint64_t> id = options.pad_id) {
    if (*id >= vocabulary.size())
      fail_usage("{}: {} is not in the vocabulary of {}", setting("pad_id"), *id, vocabulary.size());
    return static_cast<TokenId>(*id);
  }
  if (vocabulary.pad) return vocabulary.pad;
  return origin.bos_eos.eos ? origin.bos_eos.eos : vocabulary.eos;
}

}  // namespace

void check_pack_options(const PackOptions& options, Log& log) {
  const pack::Settings& settings = options.settings;
  const auto require = [](bool is_given, const char* name, bool has_other, const char* other) {
    if (is_given && !has_other) fail_usage("{} needs {}; give both", setting(name), setting(other));
  };
  require(settings.holdout.has_value(), "holdout", !options.holdout_output.empty(), "holdout_output");
  require(!options.holdout_output.empty(), "holdout_output", settings.holdout.has_value(), "holdout");
  require(!options.holdout_mask_output.empty(), "holdout_mask_output", settings.holdout.has_value(),
          "holdout");
  require(settings.rows.fit, "fit", settings.rows.length.has_value(), "length");
  require(settings.rows.overlong.has_value(), "overlong", settings.rows.fit, "fit");
  require(options.pad_id.has_value(), "pad_id", settings.rows.fit, "fit");

  const BosEosOptions& marker = options.marker;
  if ((marker.bos || marker.bos_id) + (marker.eos || marker.eos_id) + options.no_eos > 1)
    fail_usage("documents are cut before BOS, after EOS or not at all; give only one of them");
  if (!options.mix.empty() && !options.input.paths.empty())
    fail_usage("{} would have no share of the mixture; name it with {} too", options.input.paths[0],
               setting("mix"));
  if (!options.mix.empty() && std::ranges::max(options.mix, {}, &MixOption::share).share == 0)
    fail_usage("{} needs a share above 0", setting("mix"));
  if (!options.input.keep.empty() && settings.rows.length)
    fail_usage("a row of {} has no one record's fields; leave out {}", setting("length"), setting("keep"));
  if (options.seed && !settings.shuffle && !settings.holdout && !settings.rows.fit && !settings.tokens &&
      options.mix.empty()) {
    log.warn("{} alone changes nothing; add {}", setting("seed"), setting("shuffle"));
  }
}

pack::Settings complete_settings(const PackOptions& options, const TokenOrigin& origin,
                                 const Vocabulary& vocabulary) {
  pack::Settings settings = options.settings;
  settings.shuffle |= !options.mix.empty();
  settings.seed = options.seed.value_or(0);
  settings.borders = choose_borders(options, settings, vocabulary);
  settings.origin = origin;
  BosEos& likely = settings.origin.bos_eos;
  if (const auto& marker = settings.borders.marker;
      marker && (options.names_marker() || (!likely.bos && !likely.eos)))
    likely = marker->is_bos ? BosEos{.bos = marker->id} : BosEos{.eos = marker->id};
  settings.rows.pad_id = choose_pad_id(options, settings.origin, vocabulary);
  settings.rows.is_pad_guessed = !options.pad_id && !options.marker.eos_id && !origin.fingerprint;
  settings.output.kept_names = options.input.keep;
  settings.holdout_output = settings.output;
  settings.holdout_output.path = options.holdout_output;
  settings.holdout_output.mask_path = options.holdout_mask_output;
  settings.holdout_output.mask_setting = "holdout_mask_output";
  refuse_sharing_with_tokens(settings.output.path, options.holdout_output, "holdout_output");
  check_pack_output(settings.output, options);
  if (settings.holdout) check_pack_output(settings.holdout_output, options);
  return settings;
}

TokenInputOptions complete_input(const PackOptions& options) {
  TokenInputOptions input = options.input;
  for (const MixOption& source : options.mix) input.paths.push_back(source.path);
  const TokenOutputOptions& output = options.settings.output;
  if (!input.dtype && output.dtype) {
    input.likely_dtype = output.dtype;
    input.unknown_id_hint = fmt::format("give a bare input its own width with {}", setting("ids_dtype"));
  }
  input.borders_from_manifest = !options.names_marker();
  if (output.train_on == TrainOn::all) input.labels = LabelUse::drop;
  input.other_labels_hint = fmt::format("carry them with {}, or drop them with {}", setting("keep", "labels"),
                                        setting("train_on", "all"));
  return input;
}

}  // namespace tessera
