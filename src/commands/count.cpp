#include "commands/count.h"

#include <algorithm>

#include "base/error.h"
#include "base/escape.h"
#include "commands/fingerprints.h"
#include "corpus/tokenize_corpus.h"
#include "records/text/clean_text.h"
#include "views/cells.h"

namespace tessera {

struct FileCount {
  std::string path;  // "-" for standard input, empty for --text
  Totals totals;
  bool continues = false;  // an earlier shard has the file's start
};

template <>
struct shards::Members<FileCount> {
  static void list(auto& each, auto& file) {
    each(file.path, file.totals.tokens, file.totals.documents, file.totals.bytes, file.continues);
  }
};

namespace {

struct Counts {
  Totals totals;
  std::vector<FileCount> files;
};

std::string json_fields(const Totals& totals) {
  return fmt::format(R"("tokens":{},"documents":{},"bytes":{})", totals.tokens, totals.documents,
                     totals.bytes);
}

std::string counts_as_json(const Counts& counts) {
  std::string json = "{" + json_fields(counts.totals) + R"(,"files":[)";
  Buffer<char> valid;
  for (const FileCount& file : counts.files) {
    valid.clear();
    json += fmt::format(R"({}{{"path":{},{}}})", &file == counts.files.data() ? "" : ",",
                        views::json_string(append_valid_utf8(valid, file.path)), json_fields(file.totals));
  }
  return json + "]}\n";
}

// Columns as wc prints them: a row for each file, and a total if there are several.
std::string counts_as_table(const Counts& counts, bool with_heading) {
  std::string table;
  const auto width = [&](std::uint64_t total, std::string_view heading) {
    return std::max(std::to_string(total).size(), with_heading ? heading.size() : 0);
  };
  const auto add_row = [&](const auto& tokens, const auto& documents, const auto& bytes,
                           std::string_view name) {
    table +=
        fmt::format("{:>{}} {:>{}} {:>{}}", tokens, width(counts.totals.tokens, "tokens"), documents,
                    width(counts.totals.documents, "documents"), bytes, width(counts.totals.bytes, "bytes"));
    if (!name.empty()) append_escaped(table += ' ', name);
    table += '\n';
  };
  const auto add_totals = [&](const Totals& totals, std::string_view name) {
    add_row(totals.tokens, totals.documents, totals.bytes, name);
  };
  if (with_heading) add_row("tokens", "documents", "bytes", "");
  const bool is_alone = counts.files.size() == 1;
  for (const FileCount& file : counts.files) {
    add_totals(file.totals, is_alone && file.path == "-" ? std::string_view() : file.path);
  }
  if (!is_alone) add_totals(counts.totals, "total");
  return table;
}

class CountReducer final : public Reducer {
 public:
  CountReducer(OutputFile& output, bool json, bool with_heading)
      : output_(output), json_(json), with_heading_(with_heading) {}

  void add(std::span<const std::string_view> records) override {
    const auto file = shards::unpack<FileCount>(records.front());
    if (!file.continues) counts_.files.push_back({file.path});
    shards::require_sound(!counts_.files.empty());
    counts_.files.back().totals.add(file.totals);
    counts_.totals.add(file.totals);
  }

  void finish() override {
    output_.write(json_ ? counts_as_json(counts_) : counts_as_table(counts_, with_heading_));
  }

 private:
  OutputFile& output_;
  bool json_;
  bool with_heading_;
  Counts counts_;
};

void count_files(const Corpus& corpus, const CountOptions& options, const CommandContext& context,
                 const shards::ByteSink& add_record) {
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const TokenizeSettings settings{.bos_eos = choose_bos_eos(options.bos_eos, tokenizer->vocabulary())};
  std::vector<FileCount> files;
  for (const CorpusFile& file : corpus.files()) files.push_back({file.path, {}, file.begin != 0});
  const auto deliver = [&](const TokenBatch& batch, std::size_t) {
    for (const Fragment& fragment : batch.fragments) files[fragment.file].totals.add(fragment);
    return true;
  };
  tokenize_corpus(corpus, *tokenizer, settings, context, {.deliver = deliver});
  for (const FileCount& file : files) add_record(shards::pack(file));
}

}  // namespace

std::unique_ptr<Reducer> make_count_reducer(const ReportOptions& report, Outputs& outputs,
                                            const CommandContext& context) {
  OutputFile& output = outputs.open(report.output);
  // mpirun hands its ranks a terminal, wherever the output goes.
  return std::make_unique<CountReducer>(output, report.json,
                                        output.is_terminal() && context.communicator == nullptr);
}

void run_count(const CountOptions& options, const ShardOptions& sharding, const CommandContext& context) {
  const Placement placement(sharding, context);
  const shards::PartLabel label = placement.label("count", [&] {
    return fingerprint_of_tokenizing(options.input, options.tokenizer, options.bos_eos, context.pool);
  });
  InputOptions input = options.input;
  input.shard = placement.cell.rows;
  const Corpus corpus(input, &context.pool);
  run_job(
      {.label = label,
       .inputs = join_paths({corpus.paths(), options.tokenizer.files()}),
       .report = options.report,
       .work = [&](const shards::ByteSink& add_record) { count_files(corpus, options, context, add_record); },
       .make_reducer =
           [&](Outputs& outputs) { return make_count_reducer(options.report, outputs, context); }},
      placement, context);
}

}  // namespace tessera
