#include "commands/count.h"

#include <algorithm>

#include "base/error.h"
#include "base/escape.h"
#include "base/output_file.h"
#include "corpus/tokenize_corpus.h"
#include "records/json/json_string.h"
#include "records/text/clean_text.h"

namespace tessera {
namespace {

std::string json_fields(const Totals& totals) {
  return fmt::format(R"("tokens":{},"documents":{},"bytes":{})", totals.tokens, totals.documents,
                     totals.bytes);
}

}  // namespace

Counts count_files(const Corpus& corpus, const CountOptions& options, const CommandContext& context) {
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options.tokenizer, context.log);
  const TokenizeSettings settings{.bos_eos = choose_bos_eos(options.bos_eos, tokenizer->vocabulary())};
  Counts counts;
  for (const CorpusFile& file : corpus.files()) counts.files.push_back({file.path, {}, file.begin != 0});
  const auto deliver = [&](const TokenBatch& batch, std::size_t) {
    for (const Fragment& fragment : batch.fragments) counts.files[fragment.file].totals.add(fragment);
    return true;
  };
  tokenize_corpus(corpus, *tokenizer, settings, context.pool, context.progress, {.deliver = deliver});
  for (const Counts::File& file : counts.files) counts.totals.add(file.totals);
  return counts;
}

Counts count(const CountOptions& options, const CommandContext& context) {
  const Corpus corpus(options.input, &context.pool);
  OutputFile output(options.output, join_paths({corpus.paths(), options.tokenizer.files()}));
  Counts counts = count_files(corpus, options, context);
  output.write(options.json ? counts_as_json(counts) : counts_as_table(counts, output.is_terminal()));
  output.commit();
  return counts;
}

std::string counts_as_json(const Counts& counts) {
  std::string json = "{" + json_fields(counts.totals) + R"(,"files":[)";
  Buffer<char> valid;
  Buffer<char> path;
  for (const Counts::File& file : counts.files) {
    valid.clear();
    path.clear();
    append_json_escaped(path, append_valid_utf8(valid, file.path));
    json += fmt::format(R"({}{{"path":"{}",{}}})", &file == counts.files.data() ? "" : ",",
                        std::string_view(PaddedText(path)), json_fields(file.totals));
  }
  return json + "]}\n";
}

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
  for (const Counts::File& file : counts.files) {
    add_totals(file.totals, is_alone && file.path == "-" ? std::string_view() : file.path);
  }
  if (!is_alone) add_totals(counts.totals, "total");
  return table;
}

}  // namespace tessera
