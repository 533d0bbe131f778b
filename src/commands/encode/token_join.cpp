#include "commands/encode/token_join.h"

#include <algorithm>
#include <array>

#include "commands/per_document.h"
#include "streams/byte_stream.h"
#include "tables/row_cursor.h"
#include "token_files/token_reader.h"
#include "views/cells.h"

namespace tessera {
namespace {

// In the order of the enum.
constexpr std::array<std::string_view, 2> kDtypeNames = {"u16", "u32"};

template <class Enum>
Enum named(std::span<const std::string_view> names, const std::string& name, const shards::Manifest& part) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail("{}: its manifest calls it \"{}\"; run its shard again", part.files.front().path, name);
  }
  return static_cast<Enum>(found - names.begin());
}

TokenEncoding encoding_of(const shards::Manifest& part) {
  return {named<TokenFormat>(kTokenFormatNames, part.format, part),
          named<TokenDtype>(kDtypeNames, part.dtype, part), part.offsets};
}

// The offsets of a `jsonl` part. Those of a record follow all of its ids, so they are read side by side.
class OffsetReader {
 public:
  explicit OffsetReader(const std::string& path) : stream_(std::make_shared<InputFile>(path), {}) {}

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
    for (; !stream_.buffered().empty() || stream_.fill(); stream_.skip(1)) {
      const char c = stream_.buffered().front();
      const bool is_digit = c >= '0' && c <= '9';
      if (number && !is_digit) break;
      in_offsets_ = c == 'o' || (in_offsets_ && c != '\n');
      if (in_offsets_ && is_digit) number = 10 * number.value_or(0) + (c - '0');
    }
    return number.value_or(0);
  }

  FileStream stream_;
  bool in_offsets_ = false;
};

// The columns of a `parquet` part that --keep made.
std::vector<std::string> kept_names_of(const shards::Manifest& part) {
  if (encoding_of(part).format != TokenFormat::parquet) return {};
  const std::unique_ptr<Table> table = open_table(part.files.front().path);
  std::vector<std::string> names;
  for (std::size_t i = 1; i < table->outer_columns; ++i) names.push_back(table->columns[i].name);
  return names;
}

// Reads those columns side by side with the ids.
class KeptReader {
 public:
  KeptReader(const std::string& path, const std::vector<std::string>& names)
      : names_(names), cursor_(*open_table(path), names) {}

  void add_kept(TokenBatch& batch) {
    members_.assign(batch.fragments.size(), "");
    batch.kept.clear();
    for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
      const bool has_row = batch.fragments[i].starts_document && cursor_.advance();
      for (std::size_t field = 0; has_row && field < names_.size(); ++field) {
        members_[i] += fmt::format("{}{}:{}", field == 0 ? "" : ",", views::json_string(names_[field]),
                                   cursor_.rows().json(field, cursor_.index()).value_or("null"));
      }
      batch.kept.push_back(members_[i]);
    }
  }

 private:
  const std::vector<std::string>& names_;
  RowCursor cursor_;
  std::vector<std::string> members_;
};

void copy_part(const shards::Manifest& part, FragmentCounter& counter, TokenWriter& writer,
               Progress& progress) {
  const auto [format, dtype, has_offsets, row_length] = encoding_of(part);
  const Vocabulary none;
  const std::vector<std::string> kept_names = kept_names_of(part);
  std::uint64_t tokens = 0;
  TokenBatch batch;
  for (std::size_t i = 0; i < part.files.size(); i += format == TokenFormat::megatron ? 2 : 1) {
    const shards::Manifest::File& file = part.files[i];
    TokenReader reader({.paths = {file.path}, .format = format, .dtype = dtype, .allow_unknown = true}, none);
    const auto offsets = has_offsets ? std::make_unique<OffsetReader>(file.path) : nullptr;
    const auto kept = kept_names.empty() ? nullptr : std::make_unique<KeptReader>(file.path, kept_names);
    while (reader.read(batch)) {
      tokens += batch.ids.size();
      // Only a full file can end within a document.
      if (file.ends_within_document && tokens == (i + 1) * part.file_tokens.value_or(0) &&
          !batch.fragments.empty())
        batch.fragments.end()[-1].ends_document = false;
      counter.number(batch);
      if (offsets) offsets->add_spans(batch);
      if (kept) kept->add_kept(batch);
      writer.render(batch, 0);
      writer.write(batch, 0);
      progress.advance(batch.ids.size());
    }
  }
  if (tokens != part.tokens) {
    fail("{}: the part has {} tokens, and its manifest says {}; run its shard again", part.files.front().path,
         tokens, part.tokens);
  }
}

}  // namespace

shards::Manifest manifest_of(const WrittenTokens& written, const Totals& totals,
                             const shards::PartLabel& label, const OutputFile* rows) {
  shards::Manifest manifest{.label = label,
                            .format = std::string(name_of(written.encoding.format)),
                            .dtype = std::string(kDtypeNames[static_cast<int>(written.encoding.dtype)]),
                            .offsets = written.encoding.offsets,
                            .file_tokens = written.file_tokens,
                            .tokens = totals.tokens,
                            .documents = totals.documents,
                            .bytes = totals.bytes};
  for (const WrittenTokens::File& file : written.files) {
    const OutputFile& output = *file.output;
    manifest.files.push_back({output.name(), output.size(), output.hash(), file.ends_within_document});
  }
  if (rows != nullptr) manifest.rows = {rows->name(), rows->size(), rows->hash()};
  return manifest;
}

void check_extension(const std::string& output, const shards::Manifest& part) {
  const TokenFormat promised = format_of_path(output);
  const TokenFormat format = encoding_of(part).format;
  if (promised == TokenFormat::ids || promised == format) return;
  if (promised == TokenFormat::bin && (format == TokenFormat::llmc || format == TokenFormat::megatron))
    return;
  fail_usage("{}: merge keeps the parts' format, which is {}; choose a name that fits it", output,
             part.format);
}

Totals totals_of(std::span<const shards::Manifest> parts) {
  Totals totals;
  for (const shards::Manifest& part : parts) totals.add(Totals{part.tokens, part.documents, part.bytes});
  return totals;
}

WrittenTokens join_tokens(std::span<const shards::Manifest> parts, const std::string& output, bool force,
                          Outputs& outputs, const Context& context) {
  for (const shards::Manifest& part : parts) {
    shards::check_files(part);
    for (const shards::Manifest::File& file : part.files) outputs.protect({file.path});
    if (part.rows) outputs.protect({part.rows->path});
  }
  const TokenEncoding encoding = encoding_of(parts.front());
  constexpr std::size_t kAnyVocabulary = 0;  // the parts' width holds their ids
  TokenWriter writer(outputs,
                     {output, encoding.format, encoding.dtype, encoding.offsets, parts.front().file_tokens,
                      force, std::nullopt, kept_names_of(parts.front())},
                     {.vocabulary_size = kAnyVocabulary}, 1);

  context.progress.start(totals_of(parts).tokens, "tokens");
  FragmentCounter counter;
  for (const shards::Manifest& part : parts) copy_part(part, counter, writer, context.progress);
  context.progress.finish();
  return writer.finish(context.log);
}

void join_rows(std::span<const shards::Manifest> parts, OutputFile& output) {
  PerDocumentFile joined(output, true);
  for (const shards::Manifest& part : parts) {
    if (!part.rows) continue;
    FileStream stream(std::make_shared<InputFile>(part.rows->path), {});
    while (stream.fill(std::max<std::size_t>(stream.buffered().size(), 1 << 20))) {
      const std::size_t size = stream.buffered().rfind('\n') + 1;
      with_place(stream.name(), [&] { joined.add(stream.buffered().substr(0, size)); });
      stream.skip(size);
    }
  }
}

}  // namespace tessera
