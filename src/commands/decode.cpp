#include "commands/decode.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "base/block_writer.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/outputs.h"
#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "records/text/clean_text.h"

namespace tessera {
namespace {

using namespace std::string_view_literals;

class alignas(128) TextRenderer {
 public:
  TextRenderer(const DecodeOptions& options, const Vocabulary& vocabulary)
      : options_(options), vocabulary_(vocabulary) {}

  void render(const TokenBatch& batch) {
    out_.clear();
    for (const Fragment& fragment : batch.fragments) {
      if (options_.jsonl) {
        append_record(batch, fragment);
        continue;
      }
      if (!options_.lines && fragment.starts_document && fragment.document != 0) out_.push_back('\n');
      append_text(batch, fragment, out_);
      if (options_.lines && fragment.ends_document) out_.push_back('\n');
    }
  }

  std::string_view text() const { return PaddedText(out_); }
  bool has_replaced_bytes() const { return has_replaced_bytes_; }

 private:
  void append_text(const TokenBatch& batch, const Fragment& fragment, Buffer<char>& out) {
    std::span<const TokenId> ids = batch.ids_of(fragment);
    if (const std::optional<std::int64_t> pad = options_.input.pad_id) {
      const auto is_padding = [&](TokenId id) {
        return id == kIgnoredId || id == static_cast<TokenId>(*pad);
      };
      kept_.clear();
      kept_.set_end(std::remove_copy_if(ids.begin(), ids.end(), kept_.room(ids.size()), is_padding));
      ids = kept_;
    }
    if (options_.unknown_ids == UnknownIds::error) {
      vocabulary_.decode(ids, out, !fragment.follows_text, options_.skip_special);
    } else {
      decode_any_ids(vocabulary_, ids, options_.unknown_ids, out, !fragment.follows_text,
                     options_.skip_special);
    }
  }

  void append_record(const TokenBatch& batch, const Fragment& fragment) {
    decoded_.clear();
    append_text(batch, fragment, decoded_);
    std::string_view text = PaddedText(decoded_);
    if (!is_utf8(text)) {
      valid_.clear();
      text = append_valid_utf8(valid_, text);
      has_replaced_bytes_ = true;
    }
    if (fragment.starts_document) out_.append(R"({"text":")"sv);
    append_json_escaped(out_, text);
    if (fragment.ends_document) out_.append("\"}\n"sv);
  }

  const DecodeOptions& options_;
  const Vocabulary& vocabulary_;
  Buffer<char> out_;
  Buffer<TokenId> kept_;
  Buffer<char> decoded_;
  Buffer<char> valid_;
  bool has_replaced_bytes_ = false;
};

void decode(DecodeOptions options, const CommandContext& context) {
  const std::unique_ptr<Tokenizer> tokenizer =
      load_tokenizer_for(options.input, options.tokenizer, context.log);
  Outputs outputs(join_paths({options.input.files(), options.tokenizer.files()}), context.memory);
  BlockWriter blocks(outputs.open(options.output));
  // Plain text may be of any text format, as it is whatever was encoded.
  const auto is_named = [&](const char* extension) { return options.output.ends_with(extension); };
  if (options.jsonl ||
      std::ranges::any_of(std::array{".jsonl", ".parquet", ".npy", ".gz", ".zst"}, is_named)) {
    refuse_misnamed(options.output, options.jsonl ? "jsonl" : "text",
                    "name it .txt, or .jsonl with " + setting("jsonl"));
  }

  std::vector<TextRenderer> renderers;
  renderers.reserve(pipeline_slots(context.pool));
  while (renderers.size() < pipeline_slots(context.pool))
    renderers.emplace_back(options, tokenizer->vocabulary());
  const auto render = [&](const TokenBatch& batch, std::size_t slot) { renderers[slot].render(batch); };
  const auto deliver = [&](const TokenBatch&, std::size_t slot) {
    blocks.write(renderers[slot].text());
    return true;
  };
  TokenInputOptions input = options.input;
  input.labels = LabelUse::ignore;
  input.allow_ignored = input.pad_id.has_value();
  input.allow_unknown = options.unknown_ids != UnknownIds::error;
  input.skips_special = options.skip_special;
  input.format_setting = "format";
  input.unknown_id_hint = fmt::format("use {} or skip", setting("unknown_ids", "show"));
  TokenReader(input, tokenizer->vocabulary(), context.log)
      .read_all(context.pool, context.progress, {render, deliver});
  blocks.flush();
  outputs.commit();
  if (std::any_of(renderers.begin(), renderers.end(), std::mem_fn(&TextRenderer::has_replaced_bytes))) {
    context.log.warn(
        "bytes that are not UTF-8 became U+FFFD, as JSON cannot hold them; without {} they are kept",
        setting("jsonl"));
  }
}

}  // namespace

Command decode_command() {
  Command command("decode", "Turn token ids into text");
  auto& options = command.keep<DecodeOptions>();
  auto& columns = command.keep<std::optional<std::string>>();
  command.group("Input");
  add_token_input_options(command, options.input);
  command.option("--columns", "A,B", columns,
                 "Copy a TSV, CSV or JSONL file, decoding these columns (names, or numbers from 1)");
  command.option("--pad-id", "N", options.input.pad_id, "Leave out this id, and -100");

  command.group("Output");
  command.option("-o,--output", "PATH", options.output, "Write here (default: standard output)");
  command.flag("--lines", options.lines, "End each document with a newline, the last one too")
      .answers("documents");
  command.flag("--jsonl", options.jsonl, "Write {\"text\":...} for each document").answers("documents");
  command.flag("--skip-special", options.skip_special, "Leave out special tokens");
  command.choice<UnknownIds>(
      "--unknown-ids", options.unknown_ids,
      {{"error", UnknownIds::error}, {"show", UnknownIds::show}, {"skip", UnknownIds::skip}},
      "What to do with -100 and other ids that the vocabulary lacks (default: error)");

  add_tokenizer_options(command, options.tokenizer);
  command.examples = {
      "echo 15496 995 | tessera decode",
      "tessera decode train.bin --skip-special -o train.txt",
      "tessera decode --columns predictions,targets debug.tsv",
  };
  command.run = [&options, &columns](const CommandContext& context) {
    columns ? decode_columns(*columns, options, context) : decode(options, context);
    return Summary();
  };
  return command;
}

}  // namespace tessera
