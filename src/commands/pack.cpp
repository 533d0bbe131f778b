// `pack`: token files converted, shuffled, mixed, split and made into rows for training.
#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <span>

#include "base/error.h"
#include "base/json_writer.h"
#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/pack/options.h"
#include "token_files/token_inputs.h"
#include "views/text_output.h"

namespace tessera {
namespace {

MixOption parse_mix(const std::string& text) {
  const std::size_t colon = text.find(':');
  std::string_view number = std::string_view(text).substr(0, colon);
  if (number.ends_with('%')) number.remove_suffix(1);
  const double share = parse_number<double>(number).value_or(-1);
  if (colon == std::string::npos || colon + 1 == text.size() || !std::isfinite(share) || share < 0)
    fail("\"{}\" is not W:PATH, a share and a path such as 0.6:web.bin", text);
  return {share, text.substr(colon + 1)};
}

std::uint64_t parse_token_count(const std::string& text) {
  const std::size_t unit =
      text.empty() ? std::string_view::npos : std::string_view("kKmMbBtT").find(text.back());
  const bool has_unit = unit != std::string_view::npos;
  double count = parse_number<double>(text.substr(0, text.size() - has_unit)).value_or(0);
  for (std::size_t thousands = 0; has_unit && thousands <= unit / 2; ++thousands) count *= 1000;
  if (has_unit) count = std::round(count);
  if (!(count >= 1 && count <= 1e15) || count != std::floor(count))
    fail("\"{}\" is not a number of tokens from 1 to 1000T, such as 4096, 500M or 1.5B", text);
  return static_cast<std::uint64_t>(count);
}

pack::PlacementListener placement_writer(const pack::Settings& settings, views::TextOutput& file) {
  const auto name = [](const std::string& path) { return json_string(path.empty() ? "-" : path); };
  return [&file, main = name(settings.output.path),
          holdout = name(settings.holdout_output.path)](const pack::Placement& place) {
    file.write(fmt::format("{{\"doc\":{},\"output\":{},\"start\":{},\"tokens\":{}}}\n", place.document,
                           place.is_held_out ? holdout : main, place.start, place.tokens));
  };
}

JsonObject totals_as_json(const pack::OutputTotals& totals, std::optional<std::uint64_t> row_length) {
  const std::uint64_t room = row_length ? totals.rows * *row_length : totals.tokens;
  return JsonObject()
      .add("tokens", totals.tokens)
      .add("documents", totals.documents)
      .add("trained_tokens", totals.trained_tokens)
      .add("rows", totals.rows)
      .add("fill", room == 0 ? 1.0 : static_cast<double>(totals.tokens) / static_cast<double>(room))
      .add("split_documents", totals.split_documents)
      .add("truncated_documents", totals.truncated_documents)
      .add("dropped_documents", totals.dropped_documents);
}

Summary summary_as_json(const pack::Summary& summary, std::optional<std::uint64_t> row_length) {
  std::vector<JsonObject> sources;
  for (const pack::SourceTotals& source : summary.sources) {
    const double available = static_cast<double>(std::max<std::uint64_t>(source.available, 1));
    sources.push_back(JsonObject()
                          .add("path", source.path)
                          .add("tokens", source.taken)
                          .add("epochs", static_cast<double>(source.taken) / available));
  }
  JsonObject json = totals_as_json(summary.output, row_length).add("sources", sources);
  if (summary.holdout) json.add("holdout", totals_as_json(*summary.holdout, row_length));
  return json.line();
}

// Moving ids about needs only the vocabulary's size, so files can be packed where their tokenizer is missing.
Vocabulary load_vocabulary(const TokenInputOptions& input, TokenizerOptions& tokenizer, bool needs_tokens,
                           Log& log) {
  const bool is_named = !tokenizer.name.empty();
  try {
    return load_tokenizer_for(input, tokenizer, log)->vocabulary().copy();
  } catch (const Error&) {
    if (is_named || needs_tokens || tokenizer.name.empty()) throw;
  }
  tokenizer = {};
  Vocabulary blank;
  const std::uint64_t size = first_origin(find_token_inputs(input)).value_or(TokenOrigin()).vocabulary_size;
  for (TokenId id = 0; id < size; ++id) blank.set(id, "", TokenKind::special);
  return blank;
}

void refuse_other_tokenizers(std::span<const pack::Source> sources, const TokenOrigin& first) {
  for (const pack::Source& source : sources) {
    const TokenOrigin own = source.reader->origin({});
    if (!own.fingerprint || own.fingerprint == first.fingerprint) continue;
    fail(
        "{}: it was made with the tokenizer {}, whose vocabulary differs from that of {}; encode all sources "
        "with one",
        source.path, own.tokenizer.name, first.tokenizer.name);
  }
}

// `encode` asks for no BOS or EOS when it writes Parquet, so the question falls to whoever flattens that. Ids
// from elsewhere say nothing of themselves, and a conversation has its template's special tokens.
std::function<void(const TokenBatch&)> check_of_separators(const TokenReader& reader,
                                                           const Vocabulary& vocabulary) {
  const TokenOrigin origin = reader.origin({});
  if (!origin.fingerprint || origin.bos_eos.bos || origin.bos_eos.eos) return nullptr;
  return [&reader, &vocabulary, is_marked = false](const TokenBatch& batch) mutable {
    const auto is_special = [&](TokenId id) { return vocabulary.kind(id) == TokenKind::special; };
    for (const Fragment& fragment : batch.fragments) {
      const std::string& path = reader.paths()[fragment.file];
      if (is_marked || fragment.has_labels || format_of_path(path) != TokenFormat::parquet) return;
      is_marked = std::ranges::any_of(batch.ids_of(fragment), is_special);
      if (is_marked || fragment.document == 0 || !fragment.ends_document) continue;
      fail(
          "{}: its documents have no BOS or EOS, and would run together in the output; encode them with {}, "
          "or give {}",
          path, setting("eos"), setting("no_eos"));
    }
  };
}

Summary run_pack(PackOptions options, const CommandContext& context) try {
  check_pack_options(options, context.log);
  TokenInputOptions input = complete_input(options);
  TokenizerOptions tokenizer_options = options.tokenizer;
  const bool is_flat_output = is_flat(options.settings.output.chosen_format());
  const bool needs_pad =
      options.settings.rows.fit && !options.pad_id && (is_flat_output || options.settings.holdout);
  const Vocabulary vocabulary = load_vocabulary(input, tokenizer_options, needs_pad, context.log);
  Outputs outputs(join_paths({input.files(), tokenizer_options.files()}), context.memory);

  std::deque<TokenReader> readers;
  std::vector<pack::Source> sources;
  for (const MixOption& source : options.mix) {
    input.paths = {source.path};
    input.is_one_of_several = options.mix.size() > 1;
    sources.push_back({&readers.emplace_back(input, vocabulary, context.log), source.path, source.share});
  }
  if (sources.empty())
    sources.push_back({&readers.emplace_back(input, vocabulary, context.log), "the input"});

  // A source that names no tokenizer is taken to have the others'.
  const auto named = std::ranges::find_if(readers, [&](const TokenReader& reader) {
    return reader.origin(tokenizer_options).fingerprint.has_value();
  });
  const TokenOrigin origin = (named == readers.end() ? readers[0] : *named).origin(tokenizer_options);
  if (sources.size() > 1) refuse_other_tokenizers(sources, origin);
  pack::Settings settings = complete_settings(options, origin, vocabulary);
  for (pack::Source& source : sources) {
    if (is_flat_output && !options.no_eos) source.inspect = check_of_separators(*source.reader, vocabulary);
  }
  std::optional<views::TextOutput> per_document;
  if (!options.per_document.empty()) {
    refuse_misnamed(options.per_document, "jsonl", "name it .jsonl");
    settings.on_placement =
        placement_writer(settings, per_document.emplace(outputs.open(options.per_document)));
  }

  const pack::Summary summary = pack::pack_documents(sources, settings, outputs, context);
  if (per_document) per_document->finish();
  // Someone who knows these options from `encode` may expect them to add a token.
  if (options.names_marker() && !summary.has_sought_markers) {
    const BosEosOptions& marker = options.marker;
    context.log.warn(
        "{} changes nothing, as the input records its documents; to add a token, give it to encode",
        setting(marker.bos_id   ? "bos_id"
                : marker.eos_id ? "eos_id"
                : marker.bos    ? "bos"
                                : "eos"));
  }
  Summary json = summary_as_json(summary, settings.rows.length);
  if (options.json) outputs.open("-").write(json);
  outputs.commit();
  return json;
} catch (const LateLabels&) {
  options.settings.output.expects_labels = true;
  return run_pack(options, context);
}

void add_pack_input_options(Command& command, PackOptions& options) {
  command.group("Input");
  command.option("FILE", "", options.input.paths, "Token files or folders (default: standard input)");
  add_ids_format_option(command, options.input.format);
  add_file_choice_options(command, options.input.choice);
  command.choice<TokenDtype>("--ids-dtype", options.input.dtype,
                             {{"u16", TokenDtype::u16}, {"u32", TokenDtype::u32}, {"i64", TokenDtype::i64}},
                             "Width of the input's bare ids (default: as --dtype)");
  add_batch_tokens_option(command, options.input);

  command.group("Files that do not record their documents");
  command.flag("--eos", options.marker.eos, "A document ends with each EOS token (the default)");
  command.flag("--bos", options.marker.bos, "A document begins with each BOS token");
  command.option("--eos-id", "N", options.marker.eos_id, "A document ends with each token of this id");
  command.option("--bos-id", "N", options.marker.bos_id, "A document begins with each token of this id");
  command.flag("--no-eos", options.no_eos,
               "Documents have no such token: each file is one, and they may run together");
}

void add_order_options(Command& command, PackOptions& options) {
  pack::Settings& settings = options.settings;
  command.group("Order");
  command.flag("--shuffle", settings.shuffle, "Shuffle all documents of all files");
  command
      .parsed(
          "--mix", "W:PATH", [&](const std::string& text) { options.mix.push_back(parse_mix(text)); },
          "A source and its share of the tokens; repeatable, and implies --shuffle")
      .is_repeatable = true;
  command.parsed(
      "--tokens", "N", [&](const std::string& text) { settings.tokens = parse_token_count(text); },
      "The output's size, such as 500M or 2B (default: the most that repeats nothing)");
  command
      .option("--holdout", "F", settings.holdout, "Hold out about this share of the documents, from 0 to 1")
      .between(0, 1);
  command.option("--seed", "N", options.seed, "Seed of every random choice (default: 0)");
  command.option("--run-bytes", "N", settings.memory.run_bytes, "Bytes that are reordered at a time")
      .between(1, 1e12)
      .hidden();
  command
      .option("--cache-bytes", "N", settings.memory.cache_bytes,
              "Bytes of input that the page cache can hold")
      .hidden();
}

void add_row_options(Command& command, PackOptions& options) {
  using pack::Overlong;
  pack::RowRule& rows = options.settings.rows;
  command.group("Rows");
  command
      .option("--length", "N", rows.length,
              "Lay documents end to end and cut rows of N tokens, leaving out the remainder")
      .between(1, INT32_MAX);
  command.flag("--fit", rows.fit, "Instead, fit whole documents into rows of at most N tokens");
  command.choice<Overlong>(
      "--overlong", rows.overlong,
      {{"split", Overlong::split}, {"truncate", Overlong::truncate}, {"drop", Overlong::drop}},
      "What to do with a document that fits no row (default: split text, and stop at labels)");
  command.option("--pad-id", "N", options.pad_id,
                 "Pad fitted rows in bin, npy and llmc with this (default: the tokenizer's, else EOS)");
}

}  // namespace

Command pack_command() {
  Command command("pack", "Shuffle, mix, split and fit token files for training");
  auto& options = command.keep<PackOptions>();
  add_pack_input_options(command, options);
  add_order_options(command, options);
  add_row_options(command, options);

  add_token_output_options(command, options.settings.output);
  add_drop_labels_option(command, options.settings.output.train_on);
  command.option("--holdout-output", "PATH", options.holdout_output, "Write the held-out documents here");
  command.option("--holdout-mask-output", "PATH", options.holdout_mask_output, "Write their mask here");
  add_keep_option(command, options.input.keep);
  command["--keep"].help = "Carry these fields of each record to jsonl or parquet";
  command.option("--per-document", "FILE", options.per_document,
                 "Write each document's output and position, as JSONL");
  command.flag("--json", options.json, "Print a summary as one JSON object");

  add_tokenizer_options(command, options.tokenizer);
  command.examples = {
      "tessera pack corpus.bin --shuffle --holdout 0.01 --holdout-output val.bin -o train.bin",
      "tessera pack --mix 60:web.bin --mix 40:code/ --tokens 2B --length 2048 -o rows.npy",
      "tessera pack chats.parquet --length 4096 --fit -o train.parquet",
      "tessera pack train.bin -f megatron -o corpus_text_document",
  };
  command.run = [&options](const CommandContext& context) { return run_pack(options, context); };
  return command;
}

}  // namespace tessera
