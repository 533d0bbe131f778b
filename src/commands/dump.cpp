// `dump`: a readable row for each token of a text or a token file.
#include <algorithm>

#include "base/error.h"
#include "base/input_file.h"
#include "base/outputs.h"
#include "base/parse_number.h"
#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/unknown_ids.h"
#include "corpus/tokenize_corpus.h"
#include "records/json/json_record.h"
#include "token_files/token_reader.h"
#include "views/debug_file.h"
#include "views/page.h"

namespace tessera {
namespace {

// Both ends are included.
struct DocumentRange {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;

  // "A-B", "A-" or "A".
  static DocumentRange parse(std::string_view text);
};

struct DumpOptions {
  TextOrIdsOptions input;
  std::optional<std::uint64_t> at;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;

  std::string output;
  std::optional<views::Format> format;
  std::optional<std::uint64_t> limit;
  std::optional<DocumentRange> docs;
};

std::string title_of(const DumpOptions& options) {
  const std::string input = options.input.text ? "text" : views::short_names(options.input.paths);
  return fmt::format("{}, as {} tokens", input,
                     options.tokenizer.name.empty() ? "gpt2" : views::short_name(options.tokenizer.name));
}

// Writes the rows of the chosen documents.
class RowWriter {
 public:
  RowWriter(const DumpOptions& options, const Paths& inputs, const Vocabulary& vocabulary,
            const CommandContext& context)
      : docs_(options.docs.value_or(DocumentRange())),
        outputs_(join_paths({inputs, options.tokenizer.files()}), context.memory),
        file_(outputs_, options.output, vocabulary,
              {.title = title_of(options),
               .color = context.color,
               .has_scores = false,
               .format = options.format,
               .limit = options.limit.value_or(UINT64_MAX),
               .write_behind = context.pool.size() > 1}) {
    refuse_misnamed(options.output, options.format.value_or(views::format_of(options.output)));
  }

  // Returns false once no more rows are wanted. `on_shown` sees the fragments that get rows.
  bool add(const TokenBatch& batch, const std::function<void(const Fragment&)>& on_shown = nullptr) {
    for (const Fragment& fragment : batch.fragments) {
      documents_ = fragment.document + 1;
      if (fragment.document < docs_.first) continue;
      if (fragment.document > docs_.last) return false;
      if (on_shown) on_shown(fragment);
      const std::span<const TokenId> ids = batch.ids_of(fragment);
      ids_.resize(ids.size());
      std::ranges::transform(ids, ids_.begin(), [](TokenId id) { return static_cast<std::int32_t>(id); });
      find_other_labels(batch, fragment);
      file_.add({.doc = fragment.document,
                 .ids = ids_,
                 .spans = batch.spans.empty() ? std::span<const TextSpan>() : batch.spans_of(fragment),
                 .spans_origin = fragment.first_byte,
                 .first_index = fragment.first_index,
                 .trained = batch.trained_of(fragment),
                 .labels = labels_of(fragment)});
      if (file_.full() || (fragment.ends_document && fragment.document == docs_.last)) return false;
    }
    file_.flush();
    return true;
  }

  std::uint64_t documents() const { return documents_; }

  void warn_if_too_few_documents(std::string_view hint, Log& log) const {
    if (docs_.first == 0 || docs_.first < documents_) return;
    log.warn("the input has {} document{}, and {} counts from 0; {}", documents_, documents_ == 1 ? "" : "s",
             setting("docs"), hint);
  }

  void finish() {
    file_.finish({});
    outputs_.commit();
  }

 private:
  // Labels that are no mask are a document's kept field. That of a whole document stands beside its first
  // token.
  void find_other_labels(const TokenBatch& batch, const Fragment& fragment) {
    if (fragment.document == labelled_document_) return;
    labelled_document_ = fragment.document;
    labels_.clear();
    const std::string_view kept = batch.kept.empty() ? "" : batch.kept[&fragment - batch.fragments.data()];
    if (kept.empty()) return;
    const std::string_view json = kept.substr(kept.find(':') + 1);
    const std::vector<std::string_view> each =
        kept.starts_with(R"("labels")") ? split_json(json) : std::vector{json};
    labels_.assign(each.begin(), each.end());
  }

  std::span<const std::string> labels_of(const Fragment& fragment) const {
    return std::span(labels_).subspan(std::min<std::uint64_t>(fragment.first_index, labels_.size()));
  }

  std::optional<std::uint64_t> labelled_document_;
  std::vector<std::string> labels_;
  DocumentRange docs_;
  Outputs outputs_;
  views::DebugFile file_;
  std::vector<std::int64_t> ids_;
  std::uint64_t documents_ = 0;
};

void dump_text(const DumpOptions& options, const Tokenizer& tokenizer, const CommandContext& context) {
  if (options.at) fail_usage("--at is for token files; add --ids");
  const Corpus corpus(options.input);
  const TokenizeSettings settings{.bos_eos = choose_bos_eos(options.bos_eos, tokenizer.vocabulary()),
                                  .spans = true,
                                  .named = &options.tokenizer};
  RowWriter rows(options, files_read_for(corpus, options.tokenizer), tokenizer.vocabulary(), context);
  tokenize_corpus(corpus, tokenizer, settings, context,
                  {.deliver = [&](const TokenBatch& batch, std::size_t) { return rows.add(batch); }});
  const bool is_cut =
      options.input.lines || options.input.separator || rows.documents() > corpus.files().size();
  rows.warn_if_too_few_documents(
      is_cut ? "give a lower number" : setting("lines") + " makes one of each line", context.log);
  rows.finish();
}

void dump_token_files(const DumpOptions& options, const Vocabulary& vocabulary,
                      const CommandContext& context) {
  const BosEos bos_eos = choose_bos_eos(options.bos_eos, vocabulary);
  if (bos_eos.bos || bos_eos.eos)
    fail_usage("{} is for text, and token files are shown as they are; leave it out",
               bos_eos.bos ? "--bos" : "--eos");
  TokenInputOptions input = options.input.token_input();
  input.allow_unknown = true;
  if (input.labels == LabelUse::follow) input.labels = LabelUse::show;
  TokenReader reader(input, vocabulary, context.log);
  RowWriter rows(options, input.files(), vocabulary, context);
  const std::uint64_t skipped = reader.skip(options.at.value_or(0));

  UnknownIdWarning warning(vocabulary, context.log);
  bool has_tokens = false;
  bool lacks_borders = false;
  const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
    has_tokens |= !batch.ids.empty();
    const std::uint32_t file = batch.fragments.empty() ? 0 : batch.fragments[0].file;
    if (options.docs && !batch.fragments.empty() && !reader.layout(file).has_borders &&
        !std::exchange(lacks_borders, true)) {
      context.log.warn(
          "{}: this format has no document borders, so the file is one document; give a position with {}, or "
          "convert it with tessera pack",
          input_name(reader.paths()[file]), setting("at"));
    }
    return rows.add(batch, [&](const Fragment& shown) {
      warning.check(batch.ids_of(shown), reader.paths()[shown.file]);
    });
  };
  reader.read_all(context.pool, context.progress, {.deliver = deliver});
  if (options.at && !has_tokens) {
    context.log.warn("the input has {} tokens, and {} counts from 0; give a lower number", skipped,
                     setting("at"));
  } else if (!lacks_borders) {
    rows.warn_if_too_few_documents("give a lower number", context.log);
  }
  rows.finish();
}

DocumentRange DocumentRange::parse(std::string_view text) {
  const auto number = [&](std::string_view digits) {
    if (const auto value = parse_number<std::uint64_t>(digits)) return *value;
    fail_usage("\"{}\" is not a range of documents; write it as 3-7, 3- or 3", text);
  };
  const std::size_t dash = text.find('-');
  DocumentRange range{number(text.substr(0, dash))};
  if (dash != text.size() - 1) range.last = dash == text.npos ? range.first : number(text.substr(dash + 1));
  if (range.last < range.first) fail_usage("{} ends before it begins; put the lower number first", text);
  return range;
}

Summary run_dump(DumpOptions options, const CommandContext& context) {
  options.input.check("ids_format");
  const auto tokenizer = options.input.ids
                             ? load_tokenizer_for(options.input.token_input(), options.tokenizer, context.log)
                             : load_tokenizer(options.tokenizer, context.log);
  Progress silent;  // a bar would be drawn into the rows
  const bool prints = is_standard(options.output) && context.memory == nullptr;
  CommandContext own{{context.pool, prints ? silent : context.progress, context.log}, context.color};
  own.memory = context.memory;
  options.input.ids ? dump_token_files(options, tokenizer->vocabulary(), own)
                    : dump_text(options, *tokenizer, own);
  return {};
}

}  // namespace

Command dump_command() {
  Command command("dump", "Show one readable row for each token");
  auto& options = command.keep<DumpOptions>();

  add_text_or_ids_options(command, options.input);
  add_ids_format_option(command, options.input.format);

  add_view_options(command, options.output, options.format);
  command.option("--at", "N", options.at, "With --ids, start at this position of the files, from 0");
  command.option("--limit", "N", options.limit, "Stop after N tokens");
  command.parsed(
      "--docs", "A-B", [&](const std::string& text) { options.docs = DocumentRange::parse(text); },
      "Only these documents, from 0, both included");

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);

  command.examples = {"tessera dump --text 'Hello, 世界'",
                      "tessera dump corpus.jsonl --docs 10-19 -o tokens.html",
                      "tessera dump --ids train.bin --at 4096000 --limit 100"};
  command.run = [&options](const CommandContext& context) { return run_dump(options, context); };
  return command;
}

}  // namespace tessera
