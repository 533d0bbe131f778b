#include "token_files/token_source.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/json_nesting.h"
#include "streams/text_stream.h"
#include "streams/unpack.h"
#include "tensor/npy_header.h"
#include "token_files/megatron_index.h"

namespace tessera {
namespace {

// Any bytes can be `bin`, so text under that name must look just as `encode` writes it, from its start to its
// end.
bool holds_our_text(ByteStream& stream, const InputFile& file) {
  constexpr std::size_t kMinConvincing = 9;
  const std::string_view head = stream.peek(kMinConvincing);
  if (head.starts_with(R"({"ids":[)")) return true;
  const std::uint64_t size = file.size().value_or(0);
  if (size < kMinConvincing || head.find_first_not_of("0123456789 \n") != std::string_view::npos)
    return false;
  char last = 0;
  file.read_at(size - 1, {&last, 1});
  return last == '\n';
}

bool starts_with_record(ByteStream& stream) {
  constexpr std::size_t kMaxLookAhead = 64 << 10;
  while (true) {
    const std::string_view head = stream.buffered();
    const std::size_t first = head.find_first_not_of(kJsonSpace);
    if (first != std::string_view::npos) return head[first] == '{';
    if (head.size() > kMaxLookAhead || !stream.fill()) return false;
  }
}

// Read as 16 bits, every second half of a 32-bit id is zero, or nearly so in a large vocabulary.
bool looks_32_bits_wide(ByteStream& stream) {
  constexpr std::uint32_t kMaxLikelyId = 1 << 18;
  const std::string_view head = stream.peek(8).substr(0, 4096);
  std::vector<std::uint32_t> ids(head.size() / 4);
  head.copy(reinterpret_cast<char*>(ids.data()), 4 * ids.size());
  return ids.size() >= 2 && head.size() % 4 == 0 && std::ranges::max(ids) < kMaxLikelyId &&
         std::ranges::any_of(ids, [](std::uint32_t id) { return id % 65536 >= kMaxLikelyId / 65536; });
}

}  // namespace

TokenSource::Stop TokenSource::skip(std::uint64_t& tokens) {
  Buffer<TokenId> ids;
  const Stop stop = read(ids, std::min<std::uint64_t>(tokens, 4096));
  tokens -= ids.size();
  return stop;
}

std::optional<std::string> megatron_prefix(const std::string& path, std::optional<TokenFormat> format) {
  if (path == "-" || format.value_or(TokenFormat::megatron) != TokenFormat::megatron) return std::nullopt;
  if (path.ends_with(".bin") || path.ends_with(".idx")) {
    std::string prefix = path.substr(0, path.rfind('.'));
    if (is_megatron_index(prefix + ".idx")) return prefix;
    if (format && !is_megatron_index(path + ".idx")) return prefix;
  }
  const bool is_prefix = format || (access(path.c_str(), F_OK) != 0 && is_megatron_index(path + ".idx"));
  return is_prefix ? std::optional(path) : std::nullopt;
}

std::unique_ptr<TokenSource> open_token_file(const std::string& path, const TokenInputOptions& options,
                                             const IdFilter& filter, const ReadWatchers& watchers, Log& log) {
  const std::optional<std::string> prefix = megatron_prefix(path, options.format);
  const auto file = std::make_shared<InputFile>(prefix ? *prefix + ".bin" : path);
  Stream stream = std::make_unique<FileStream>(file, watchers);
  if (prefix) return read_megatron(std::move(stream), *prefix + ".idx", filter);
  if (options.format == TokenFormat::megatron)
    fail_usage("megatron is a pair of files and cannot come from a pipe; name them");

  // Bare ids can begin like an archive or a byte-order mark, so there only the name tells.
  const bool may_be_bare = options.format.value_or(format_of_path(path)) == TokenFormat::bin;
  const bool is_table = options.format ? *options.format == TokenFormat::parquet
                        : may_be_bare  ? stream->starts_with("PAR1\x15")
                                       : starts_table(*stream);
  if (is_table) {
    return read_id_table(*(file->size() ? open_table(path) : open_table(*stream)), file->name(), filter,
                         options.labels != LabelUse::ignore, watchers.progress);
  }
  if (!may_be_bare) stream = open_text(std::move(stream)).bytes;
  if (may_be_bare && has_compressed_name(path)) stream = unpacked(std::move(stream));

  const auto recognise = [&] {
    if (stream->starts_with(kNpyMagic)) return TokenFormat::npy;
    if (llmc_dtype(*stream)) return TokenFormat::llmc;
    if (may_be_bare && !holds_our_text(*stream, *file)) return TokenFormat::bin;
    return starts_with_record(*stream) ? TokenFormat::jsonl : TokenFormat::ids;
  };
  switch (options.format ? *options.format : recognise()) {
    case TokenFormat::bin: {
      const TokenDtype dtype = options.dtype.value_or(narrowest_dtype(filter.vocabulary_size()));
      if (!options.dtype && dtype == TokenDtype::u16 && looks_32_bits_wide(*stream)) {
        log.warn("{}: it is read as 16-bit ids, but looks like 32-bit ones; give {}", stream->name(),
                 setting("dtype", "u32"));
      }
      return read_bin(std::move(stream), dtype, filter);
    }
    case TokenFormat::npy:
      return read_npy(std::move(stream), filter);
    case TokenFormat::llmc:
      return read_llmc(std::move(stream), filter);
    case TokenFormat::jsonl:
      return read_id_records(std::move(stream), filter, options.labels != LabelUse::ignore);
    default:
      return read_id_lines(std::move(stream), filter, setting(options.format_setting, "bin"));
  }
}

}  // namespace tessera
