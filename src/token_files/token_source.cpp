#include "token_files/token_source.h"

#include <algorithm>

#include "base/error.h"
#include "base/json_nesting.h"
#include "streams/text_stream.h"
#include "streams/unpack.h"
#include "tensor/npy_header.h"

namespace tessera {
namespace {

// Any bytes can be `bin`, so text under that name must look just as `encode` writes it, from its start to its
// end.
bool holds_our_text(ByteStream& stream, const InputFile& file) {
  constexpr std::size_t kMinConvincing = 9;
  const std::string_view head = stream.peek(kMinConvincing);
  if (head.starts_with(R"({"ids":[)") || head.starts_with(R"({"input_i)")) return true;
  const std::uint64_t size = file.size().value_or(0);
  if (size < kMinConvincing || head.find_first_not_of("0123456789 \n") != std::string_view::npos)
    return false;
  char last = 0;
  file.read_at(size - 1, {&last, 1});
  return last == '\n';
}

// Alone, or as the first of a list.
bool starts_with_record(ByteStream& stream) {
  constexpr std::size_t kMaxLookAhead = 64 << 10;
  while (true) {
    const std::string_view head = stream.buffered();
    std::size_t first = head.find_first_not_of(kJsonSpace);
    if (first != head.npos && head[first] == '[') first = head.find_first_not_of(kJsonSpace, first + 1);
    if (first != head.npos) return head[first] == '{';
    if (head.size() > kMaxLookAhead || !stream.fill()) return false;
  }
}

// Whether these bytes, as integers of this type, are all as small as ids and labels are. Narrower ids that
// are read in pairs are not, unless every second one is nearly 0.
template <class Wide>
bool look_like_ids(std::string_view bytes) {
  constexpr Wide kMaxLikelyId = 1 << 18;
  std::vector<Wide> ids(bytes.size() / sizeof(Wide));
  bytes.copy(reinterpret_cast<char*>(ids.data()), sizeof(Wide) * ids.size());
  return ids.size() >= 2 && bytes.size() % sizeof(Wide) == 0 &&
         std::ranges::all_of(ids, [](Wide id) { return id >= kIgnoredLabel && id < kMaxLikelyId; }) &&
         std::ranges::any_of(ids, [](Wide id) { return id % 65536 >= kMaxLikelyId / 65536; });
}

// Read as 32 bits, most pairs of 16-bit ids are past the end of any vocabulary.
bool look_16_bits_wide(std::string_view bytes) {
  std::size_t too_large = 0;
  for (std::size_t at = 3; at < bytes.size(); at += 4) too_large += bytes[at] != 0 && bytes[at] != '\xFF';
  return too_large > bytes.size() / 16;
}

// Where nothing says how wide bare ids are, they are as wide as the vocabulary needs, unless they plainly are
// not.
TokenDtype likely_dtype(ByteStream& stream, std::size_t vocabulary_size, std::optional<TokenDtype> implied) {
  constexpr std::size_t kSample = 4096;
  const std::string_view head = stream.peek(kSample).substr(0, kSample);
  const TokenDtype usual = implied.value_or(narrowest_dtype(vocabulary_size));
  const TokenDtype seen = look_like_ids<std::int64_t>(head)   ? TokenDtype::i64
                          : look_like_ids<std::int32_t>(head) ? TokenDtype::u32
                          : look_16_bits_wide(head)           ? TokenDtype::u16
                                                              : usual;
  if (seen != usual) {
    fail("{}: its ids look {} bits wide, though {} takes {}; give {}, or {} if they are not", stream.name(),
         8 * size_of(seen), implied ? "the output" : "this vocabulary", 8 * size_of(usual),
         setting(implied ? "ids_dtype" : "dtype", std::string(name_of(seen))), name_of(usual));
  }
  return usual;
}

// Files that are one stream, end to end.
class JoinedFiles final : public ByteStream {
 public:
  JoinedFiles(const TokenInput& input, const ReadWatchers& watchers)
      : ByteStream(input.path), rest_(input.pieces), watchers_(watchers) {}

 private:
  bool open_next() {
    if (rest_.empty()) return false;
    file_ = std::make_unique<FileStream>(std::make_shared<InputFile>(rest_.front()), watchers_);
    rest_ = rest_.subspan(1);
    return true;
  }

  std::size_t produce(std::span<char> into) override {
    std::size_t count = file_ ? file_->read_some(into) : 0;
    while (count == 0 && open_next()) count = file_->read_some(into);
    return count;
  }

  std::uint64_t seek_ahead(std::uint64_t count) override { return file_ ? file_->discard(count) : 0; }

  std::span<const std::string> rest_;
  ReadWatchers watchers_;
  Stream file_;
};

OpenedTokens open_format(const TokenInput& input, std::optional<TokenFormat> format, const ReadSetup& setup) {
  const std::string& path = input.path;
  const IdFilter& filter = setup.filter;
  if (!input.pieces.empty())
    return {read_megatron(std::make_unique<JoinedFiles>(input, setup.watchers), input.index, filter)};
  const auto file = std::make_shared<InputFile>(path);
  Stream stream = std::make_unique<FileStream>(file, setup.watchers);
  if (!input.index.empty()) return {read_megatron(std::move(stream), input.index, filter)};
  if (format == TokenFormat::megatron)
    fail_usage("megatron is a pair of files and cannot come from a pipe; name them");

  // Bare ids can begin like an archive or a byte-order mark, so there only the name tells.
  const bool may_be_bare = format.value_or(format_of_path(path)) == TokenFormat::bin;
  const bool is_table = format        ? *format == TokenFormat::parquet
                        : may_be_bare ? stream->starts_with("PAR1\x15")
                                      : starts_table(*stream);
  if (is_table) {
    const std::unique_ptr<Table> table = file->size() ? open_table(path) : open_table(*stream);
    OpenedTokens opened{read_id_table(*table, file->name(), setup)};
    if (!table->origin.empty())
      opened.origin = with_place(file->name(), [&] { return parse_origin(table->origin); });
    return opened;
  }
  if (!may_be_bare) stream = open_text(std::move(stream)).bytes;
  if (may_be_bare && has_compressed_name(path)) stream = unpacked(std::move(stream));

  const auto recognise = [&] {
    if (stream->starts_with(kNpyMagic)) return TokenFormat::npy;
    if (llmc_dtype(*stream)) return TokenFormat::llmc;
    if (may_be_bare && !holds_our_text(*stream, *file)) return TokenFormat::bin;
    return starts_with_record(*stream) ? TokenFormat::jsonl : TokenFormat::ids;
  };
  switch (format ? *format : recognise()) {
    case TokenFormat::bin: {
      const std::optional<TokenDtype> known = input.manifest ? input.manifest->dtype : setup.options.dtype;
      const TokenDtype dtype =
          known ? *known : likely_dtype(*stream, filter.vocabulary_size(), setup.options.likely_dtype);
      return {read_bin(std::move(stream), dtype, filter)};
    }
    case TokenFormat::npy:
      return {read_npy(std::move(stream), filter)};
    case TokenFormat::llmc:
      return {read_llmc(std::move(stream), filter)};
    case TokenFormat::jsonl:
      return {read_id_records(std::move(stream), setup)};
    default:
      return {read_id_lines(std::move(stream), setup)};
  }
}

}  // namespace

TokenSource::Stop TokenSource::skip(std::uint64_t& tokens) {
  Buffer<TokenId> ids;
  const Stop stop = read(ids, std::min<std::uint64_t>(tokens, 4096));
  tokens -= ids.size();
  return stop;
}

OpenedTokens open_token_file(const TokenInput& input, const ReadSetup& setup) {
  if (!input.manifest) return open_format(input, setup.options.format, setup);
  // Without its index, the first half of a Megatron pair is bare ids.
  const Manifest& manifest = *input.manifest;
  const bool is_half = manifest.format == TokenFormat::megatron && input.index.empty();
  Source source = open_format(input, is_half ? TokenFormat::bin : manifest.format, setup).source;
  return {with_manifest(std::move(source), input, setup.options), manifest.origin};
}

}  // namespace tessera
