#include "commands/encode/token_join.h"

#include <algorithm>
#include <optional>

#include "commands/count.h"
#include "commands/per_document.h"
#include "streams/byte_stream.h"
#include "tables/table.h"
#include "token_files/token_reader.h"

namespace tessera {
namespace {

// The offsets of a `jsonl` part. Those of a record follow all of its ids, so they are read side by side.
class OffsetReader {
 public:
  explicit OffsetReader(const Manifest& part) : files_(part.files) {}

  // Spans are 32 bits wide, so they count from a little before the fragment's first.
  void add_spans(TokenBatch& batch) {
    batch.spans.clear();
    for (Fragment& fragment : batch.fragments) {
      for (std::size_t i = fragment.ids_begin; i < fragment.ids_end; ++i) {
        const std::uint64_t start = next();
        if (i == fragment.ids_begin) fragment.first_byte = start - std::min(start, kMaxUncutBytes);
        batch.spans.push_back({static_cast<std::uint32_t>(start - fragment.first_byte),
                               static_cast<std::uint32_t>(next() - fragment.first_byte)});
      }
    }
  }

 private:
  // A line is {"ids":[1,2],"offsets":[[0,3],[3,5]]}, with an o in one place only.
  std::uint64_t next() {
    std::optional<std::uint64_t> number;
    for (; has_more(); stream_->skip(1)) {
      const char c = stream_->buffered().front();
      const bool is_digit = c >= '0' && c <= '9';
      if (number && !is_digit) break;
      in_offsets_ = c == 'o' || (in_offsets_ && c != '\n');
      if (in_offsets_ && is_digit) number = 10 * number.value_or(0) + (c - '0');
    }
    return number.value_or(0);
  }

  bool has_more() {
    for (; !stream_ || stream_->peek(1).empty(); files_ = files_.subspan(1)) {
      if (files_.empty()) return false;
      stream_ =
          std::make_unique<FileStream>(std::make_shared<InputFile>(files_.front().path), ReadWatchers());
    }
    return true;
  }

  std::span<const Manifest::File> files_;  // those that are still to be opened
  std::unique_ptr<FileStream> stream_;
  bool in_offsets_ = false;
};

// The columns of a `parquet` part that --keep made.
std::vector<std::string> kept_names_of(const Manifest& part) {
  if (part.format != TokenFormat::parquet) return {};
  const std::unique_ptr<Table> table = open_table(part.files.front().path);
  std::vector<std::string> names;
  for (std::size_t i = part.has_labels ? 2 : 1; i < table->outer_columns; ++i)
    names.push_back(table->columns[i].name);
  return names;
}

void copy_part(const Manifest& part, const TokenOutputOptions& output, FragmentCounter& counter,
               TokenWriter& writer, Progress& progress) {
  const Vocabulary none;
  TokenReader reader({.paths = {part.path}, .keep = output.kept_names, .allow_unknown = true}, none);
  OffsetReader offsets(part);
  std::uint64_t tokens = 0;
  for (TokenBatch batch; reader.read(batch);) {
    tokens += batch.ids.size();
    counter.number(batch);
    if (part.offsets) offsets.add_spans(batch);
    writer.render(batch, 0);
    writer.write(batch, 0);
    progress.advance(batch.ids.size());
  }
  if (tokens != part.tokens) {
    fail("{}: the part has {} tokens, and its manifest says {}; run its shard again", part.files.front().path,
         tokens, part.tokens);
  }
}

Totals totals_of(std::span<const Manifest> parts) {
  Totals totals;
  for (const Manifest& part : parts) {
    totals.add(Totals{part.tokens, part.documents, part.bytes,
                      part.tokens - part.trained_tokens.value_or(part.tokens),
                      part.trained_tokens.has_value()});
  }
  return totals;
}

void join_rows(std::span<const Manifest> parts, OutputFile& output) {
  PerDocumentFile joined(output, true);
  for (const Manifest& part : parts) {
    if (!part.rows) continue;
    FileStream stream(std::make_shared<InputFile>(part.rows->path), {});
    while (stream.fill(std::max<std::size_t>(stream.buffered().size(), 1 << 20))) {
      const std::size_t size = stream.buffered().rfind('\n') + 1;
      with_place(stream.name(), [&] { joined.add(stream.buffered().substr(0, size)); });
      stream.skip(size);
    }
  }
}

}  // namespace

void check_extension(const std::string& output, const Manifest& part) {
  const TokenFormat promised = format_of_path(output);
  if (promised == TokenFormat::ids || promised == part.format) return;
  if (promised == TokenFormat::bin &&
      (part.format == TokenFormat::llmc || part.format == TokenFormat::megatron))
    return;
  fail_usage("{}: merge keeps the parts' format, which is {}; choose a name that fits it", output,
             name_of(part.format));
}

Summary join_tokens(std::span<const Manifest> parts, TokenOutputOptions output, const ReportOptions& report,
                    Outputs& outputs, const Context& context) {
  for (const Manifest& part : parts) {
    check_files(part);
    for (const ListedFile& file : part.all_files()) outputs.protect({file.path});
  }
  const Manifest& first = parts.front();
  output.format = first.format;
  output.dtype = first.dtype;
  output.offsets = first.offsets;
  output.file_tokens = first.file_tokens;
  output.kept_names = kept_names_of(first);
  output.lists_lengths = std::ranges::count(parts, Borders::lengths, &Manifest::borders) != 0;
  TokenWriter writer(outputs, output, first.origin, 1);
  if (std::ranges::any_of(parts, &Manifest::has_labels)) writer.expect_labels();

  context.progress.start(totals_of(parts).tokens, "tokens");
  FragmentCounter counter;
  for (const Manifest& part : parts) {
    if (part.documents != 0) copy_part(part, output, counter, writer, context.progress);
  }
  context.progress.finish();
  writer.set_totals(totals_of(parts));
  writer.finish(context.log);

  if (!report.per_document.empty()) join_rows(parts, outputs.open(report.per_document));
  Summary summary = summary_of(totals_of(parts));
  if (report.json) outputs.open("-").write(summary);
  return summary;
}

}  // namespace tessera
