#include "commands/count.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/escape.h"
#include "base/json_writer.h"
#include "commands/commands.h"
#include "commands/fingerprints.h"
#include "commands/options/groups.h"
#include "commands/per_document.h"
#include "corpus/tokenize_corpus.h"
#include "records/text/clean_text.h"

namespace tessera {

// A record of `count`: the totals of a file, or else some rows of --per-document.
struct FileCount {
  std::string path;  // "-" for standard input, empty for --text
  Totals totals;
  bool continues = false;  // an earlier shard has the file's start
  std::string rows;
};

template <>
struct shards::Members<FileCount> {
  static void list(auto& each, auto& file) {
    each(file.path, file.totals.tokens, file.totals.documents, file.totals.bytes, file.continues, file.rows,
         file.totals.untrained_tokens, file.totals.has_labels);
  }
};

namespace {

struct Counts {
  Totals totals;
  std::vector<FileCount> files;
};

JsonObject with_totals(JsonObject object, const Totals& totals, bool has_labels) {
  object.add("tokens", totals.tokens).add("documents", totals.documents).add("bytes", totals.bytes);
  return has_labels ? object.add("trained_tokens", totals.tokens - totals.untrained_tokens) : object;
}

std::string counts_as_json(const Counts& counts) {
  std::vector<JsonObject> files;
  Buffer<char> valid;
  for (const FileCount& file : counts.files) {
    valid.clear();
    files.push_back(with_totals(JsonObject().add("path", append_valid_utf8(valid, file.path)), file.totals,
                                counts.totals.has_labels));
  }
  return with_totals({}, counts.totals, counts.totals.has_labels).add("files", files).line();
}

// Columns as wc prints them: a row for each file, and a total if there are several.
std::string counts_as_table(const Counts& counts, bool with_heading) {
  constexpr std::string_view kHeadings[] = {"tokens", "documents", "bytes", "trained_tokens"};
  const auto figures_of = [](const Totals& of) {
    return std::array{of.tokens, of.documents, of.bytes, of.tokens - of.untrained_tokens};
  };
  const std::string_view gap = with_heading ? "  " : " ";
  std::string table;
  const auto add_row = [&](const auto& cells, std::string_view name) {
    for (std::size_t i = 0; i < (counts.totals.has_labels ? 4 : 3); ++i) {
      const std::size_t digits = std::to_string(figures_of(counts.totals)[i]).size();
      table += fmt::format("{}{:>{}}", i == 0 ? "" : gap, cells[i],
                           std::max(digits, with_heading ? kHeadings[i].size() : 0));
    }
    if (!name.empty()) append_escaped(table += gap, name);
    table += '\n';
  };
  if (with_heading) add_row(kHeadings, "");
  const bool is_alone = counts.files.size() == 1;
  for (const FileCount& file : counts.files) {
    add_row(figures_of(file.totals), is_alone && file.path == "-" ? std::string_view() : file.path);
  }
  if (!is_alone) add_row(figures_of(counts.totals), "total");
  return table;
}

class CountReducer final : public Reducer {
 public:
  CountReducer(const ReportOptions& report, Outputs& outputs, bool may_have_heading)
      : output_(outputs.open(report.output)),
        json_(report.json),
        with_heading_(may_have_heading && output_.is_terminal()) {
    if (!report.per_document.empty()) per_document_.emplace(outputs.open(report.per_document), false);
  }

  void add(std::span<const std::string_view> records) override {
    const auto file = shards::unpack<FileCount>(records.front());
    if (per_document_) per_document_->add(file.rows);
    if (!file.rows.empty()) return;
    if (!file.continues) counts_.files.push_back({file.path});
    shards::require_sound(!counts_.files.empty());
    counts_.files.back().totals.add(file.totals);
    counts_.totals.add(file.totals);
  }

  Summary finish() override {
    Summary summary = counts_as_json(counts_);
    output_.write(json_ ? summary : counts_as_table(counts_, with_heading_));
    return summary;
  }

 private:
  OutputFile& output_;
  bool json_;
  bool with_heading_;
  std::optional<PerDocumentFile> per_document_;
  Counts counts_;
};

// A shard that keeps fields makes rows for `merge` to write.
bool has_rows(const CountOptions& options) {
  return !options.report.per_document.empty() || !options.input.keep.empty();
}

void count_files(const Corpus& corpus, const CountOptions& options, const CommandContext& context,
                 const shards::ByteSink& add_record) {
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const TokenizeSettings settings{.bos_eos = choose_bos_eos(options.bos_eos, tokenizer->vocabulary()),
                                  .lines = has_rows(options),
                                  .warns_of_unknown = true,
                                  .named = &options.tokenizer};
  DocumentRows rows(corpus);
  std::vector<FileCount> files;
  for (const CorpusFile& file : corpus.files()) files.push_back({file.path, {}, file.begin != 0});
  const auto deliver = [&](const TokenBatch& batch, std::size_t) {
    for (const Fragment& fragment : batch.fragments) files[fragment.file].totals.add(batch, fragment);
    if (const FileCount record{.rows = settings.lines ? rows.of(batch) : ""}; !record.rows.empty())
      add_record(shards::pack(record));
    return true;
  };
  tokenize_corpus(corpus, *tokenizer, settings, context, {.deliver = deliver});
  for (const FileCount& file : files) add_record(shards::pack(file));
}

}  // namespace

Summary summary_of(const Totals& totals) { return with_totals({}, totals, totals.has_labels).line(); }

Summary summary_of_files(const Corpus& corpus, std::span<const Totals> totals) {
  Counts counts;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    counts.files.push_back({corpus.files()[i].path, totals[i]});
    counts.totals.add(totals[i]);
  }
  return counts_as_json(counts);
}

std::unique_ptr<Reducer> make_count_reducer(const ReportOptions& report, Outputs& outputs,
                                            const CommandContext& context) {
  return std::make_unique<CountReducer>(report, outputs, context.trusts_terminal());
}

static Summary run_count(const CountOptions& options, const ShardOptions& sharding,
                         const CommandContext& context) {
  const Placement placement(sharding, context);
  const shards::PartLabel label = placement.label("count", [&] {
    shards::Fingerprint print = fingerprint_of_tokenizing(options.input, options.tokenizer, context.pool);
    print.add_options(has_rows(options));
    return print;
  });
  check_kept_names(options.input,
                   !options.report.per_document.empty() || placement.role == Placement::Role::shard,
                   {"tokens", "bytes"});
  InputOptions input = options.input;
  input.shard = placement.cell.rows;
  const Corpus corpus(input, &context.pool);
  return run_job(
      {.label = label,
       .inputs = files_read_for(corpus, options.tokenizer),
       .report = options.report,
       .head = has_rows(options) ? std::string(kCountHasRows) : "",
       .work = [&](const shards::ByteSink& add_record) { count_files(corpus, options, context, add_record); },
       .make_reducer =
           [&](Outputs& outputs) { return make_count_reducer(options.report, outputs, context); }},
      placement, context);
}

Command count_command() {
  Command command("count", "Count tokens, documents and bytes, like wc");
  auto& options = command.keep<CountOptions>();
  add_input_options(command, options.input);

  command.group("Output");
  command.option("-o,--output", "PATH", options.report.output, "Write here (default: standard output)");
  command.flag("--json", options.report.json, "Print one JSON object");
  command.option("--per-document", "FILE", options.report.per_document,
                 "Write each document's counts, as JSONL");
  add_keep_option(command, options.input);
  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);
  const ShardOptions& sharding = add_shard_options(command);
  command.examples = {
      "tessera count book.txt",
      "tessera count data/ --field content --json",
  };
  command.run = [&](const CommandContext& context) { return run_count(options, sharding, context); };
  return command;
}

}  // namespace tessera
