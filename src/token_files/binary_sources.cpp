// The binary formats. Each is an array of integers, and something that tells how long its documents are.
#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>

#include "base/error.h"
#include "base/output_file.h"
#include "tensor/npy_header.h"
#include "token_files/megatron_index.h"
#include "token_files/token_source.h"

namespace tessera {
namespace {

struct IdType {
  std::size_t size;
  bool is_signed = false;
  bool big_endian = false;

  std::int64_t read(const char* bytes) const {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size; ++i) {
      value = value << 8 | static_cast<unsigned char>(bytes[big_endian ? i : size - 1 - i]);
    }
    const std::size_t spare = 64 - 8 * size;
    return is_signed ? static_cast<std::int64_t>(value << spare) >> spare : static_cast<std::int64_t>(value);
  }
};

// The next document's tokens, or nothing after the last.
using DocumentLengths = std::function<std::optional<std::uint64_t>()>;
constexpr std::uint64_t kToTheEnd = UINT64_MAX;

DocumentLengths equal_documents(std::uint64_t count, std::uint64_t length) {
  return [=]() mutable -> std::optional<std::uint64_t> {
    if (count == 0) return std::nullopt;
    --count;
    return length;
  };
}

// Copies ids, kGroup at a time, for as long as they are all below `limit`. Returns how many that were.
template <class Stored, std::size_t kGroup>
std::size_t widen_groups(const char* bytes, std::size_t count, TokenId limit, TokenId* __restrict out) {
  const auto greatest =
      static_cast<Stored>(std::min<std::uint64_t>(limit - 1, std::numeric_limits<Stored>::max()));
  std::size_t done = 0;
  for (; limit != 0 && done < count; done += kGroup) {
    Stored over = 0;
    for (std::size_t i = 0; i < kGroup; ++i) {
      Stored id;
      std::memcpy(&id, bytes + (done + i) * sizeof id, sizeof id);
      out[done + i] = static_cast<TokenId>(id);
      over |= id > greatest;
    }
    if (over != 0) break;
  }
  return std::min(done, count);
}

// Large groups are quicker to check. The last small one reaches into the buffers' padding.
template <class Stored>
std::size_t widen_while_below(const char* bytes, std::size_t count, TokenId limit, TokenId* out) {
  constexpr std::size_t kLarge = 128, kSmall = 16;
  const std::size_t done = widen_groups<Stored, kLarge>(bytes, count / kLarge * kLarge, limit, out);
  return done + widen_groups<Stored, kSmall>(bytes + done * sizeof(Stored), count - done, limit, out + done);
}

class ArraySource : public TokenSource {
 public:
  ArraySource(Stream stream, std::uint64_t header_size, IdType type, DocumentLengths lengths,
              bool has_borders, const IdFilter& filter)
      : TokenSource(std::move(stream)),
        type_(type),
        lengths_(std::move(lengths)),
        has_borders_(has_borders),
        filter_(filter),
        offset_(header_size) {
    stream_->skip(header_size);
  }

  TokenFileLayout layout() const override {
    const auto* file = dynamic_cast<const FileStream*>(stream_.get());
    const bool is_plain = !type_.big_endian && (type_.size == 2 || type_.size == 4);
    if (file == nullptr || !file->is_regular_file() || !is_plain) return {has_borders_};
    return {has_borders_, {{file->name(), offset_, type_.size == 2 ? TokenDtype::u16 : TokenDtype::u32}}};
  }

  Stop skip(std::uint64_t& tokens) override {
    if (!enter_document()) return Stop::file_end;
    const std::uint64_t wanted = std::min({tokens, left_, UINT64_MAX / type_.size}) * type_.size;
    const std::uint64_t bytes = stream_->discard(wanted);
    tokens -= bytes / type_.size;
    const Stop stop = advance(bytes / type_.size);
    return bytes == wanted ? stop : reach_end(bytes % type_.size);
  }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    if (!enter_document()) return Stop::file_end;
    while (left_ != 0 && stream_->buffered().size() < type_.size) {
      if (!stream_->fill()) return reach_end(stream_->buffered().size());
    }
    const std::size_t count = std::min<std::uint64_t>({most, left_, stream_->buffered().size() / type_.size});
    append(stream_->buffered().data(), count, ids);
    stream_->skip(count * type_.size);
    return advance(count);
  }

 private:
  // Returns false after the last document.
  bool enter_document() {
    if (left_ != 0) return true;
    const std::optional<std::uint64_t> length = lengths_();
    if (!length && !stream_->peek(1).empty()) fail_size("is longer than its header or index says");
    left_ = length.value_or(0);
    return length.has_value();
  }

  Stop advance(std::uint64_t count) {
    offset_ += count * type_.size;
    if (left_ != kToTheEnd) left_ -= count;
    return left_ == 0 ? Stop::document_end : Stop::in_document;
  }

  Stop reach_end(std::size_t odd_bytes) {
    if (left_ != kToTheEnd) fail_size("is cut short");
    if (odd_bytes != 0) {
      fail("{}: byte {}: the file ends within an id; check {}, and that it holds bare ids and is whole",
           stream_->name(), offset_, setting("dtype"));
    }
    left_ = 0;
    return Stop::document_end;
  }

  void append(const char* bytes, std::size_t count, Buffer<TokenId>& ids) const {
    TokenId* const out = ids.room(count);
    for (std::size_t i = 0; i < count; ++i) {
      i += widen_plain_ids(bytes + i * type_.size, count - i, out + i);
      if (i == count) break;
      const std::int64_t id = type_.read(bytes + i * type_.size);
      if ((id < 0 && !type_.is_signed) || !filter_.allows(id)) {
        ids.set_end(out + i);
        throw UnknownId{fmt::format("{}: byte {}", stream_->name(), offset_ + i * type_.size),
                        type_.is_signed ? std::to_string(id) : std::to_string(static_cast<std::uint64_t>(id)),
                        left_ == kToTheEnd};
      }
      out[i] = static_cast<TokenId>(id);
    }
    ids.set_end(out + count);
  }

  std::size_t widen_plain_ids(const char* bytes, std::size_t count, TokenId* out) const {
    const TokenId limit = filter_.first_gap();
    if (type_.big_endian) return 0;
    if (type_.size == 2 && !type_.is_signed)
      return widen_while_below<std::uint16_t>(bytes, count, limit, out);
    if (type_.size == 4) return widen_while_below<std::uint32_t>(bytes, count, limit, out);
    return type_.size == 8 ? widen_while_below<std::uint64_t>(bytes, count, limit, out) : 0;
  }

  [[noreturn]] void fail_size(std::string_view problem) const {
    fail("{}: byte {}: the file {}; fetch or make it again", stream_->name(), offset_, problem);
  }

  IdType type_;
  DocumentLengths lengths_;
  bool has_borders_;
  const IdFilter& filter_;
  std::uint64_t offset_;
  std::uint64_t left_ = 0;
};

// The rows of an array that is stored column by column. It holds the whole array in memory.
class RowsOfColumns final : public ByteStream {
 public:
  RowsOfColumns(Stream stream, const NpyHeader& header)
      : ByteStream(stream->name() + ", in C order"), source_(std::move(stream)), header_(header) {
    source_->skip(header.data_offset);
    const std::uint64_t size = header.count * header.item_size;
    while (source_->buffered().size() <= size && source_->fill(1 << 20)) continue;
    if (source_->buffered().size() != size) {
      fail("{}: the file is {}; fetch or make it again", source_->name(),
           source_->buffered().size() < size ? "cut short" : "longer than its header says");
    }
  }

 private:
  std::size_t produce(std::span<char> into) override {
    const std::size_t size = header_.item_size;
    const std::size_t count = std::min<std::uint64_t>(into.size() / size, header_.count - next_);
    for (std::size_t i = 0; i < count; ++i, ++next_) {
      const std::uint64_t stored = next_ % header_.shape[1] * header_.shape[0] + next_ / header_.shape[1];
      std::memcpy(&into[i * size], source_->buffered().data() + stored * size, size);
    }
    return count * size;
  }

  Stream source_;
  NpyHeader header_;
  std::uint64_t next_ = 0;
};

}  // namespace

Source read_bin(Stream stream, TokenDtype dtype, const IdFilter& filter) {
  return std::make_unique<ArraySource>(std::move(stream), 0, IdType{size_of(dtype), dtype == TokenDtype::i64},
                                       equal_documents(1, kToTheEnd), false, filter);
}

Source read_npy(Stream stream, const IdFilter& filter) {
  const std::string& name = stream->name();
  const std::string_view preamble = stream->peek(kNpyPreamble);
  const std::string_view head = stream->peek(with_place(name, [&] { return npy_header_size(preamble); }));
  const NpyHeader header = with_place(name, [&] { return parse_npy_header(head); });
  if (header.kind != 'i' && header.kind != 'u')
    fail("{}: the array does not hold integers; save token ids, such as the argmax of logits", name);
  if (header.shape.size() > 2)
    fail("{}: the array has {} axes; save one, or two for a document a row", name, header.shape.size());

  const std::uint64_t rows = header.shape.size() == 2 ? header.shape[0] : 1;
  const std::uint64_t length = header.shape.empty() ? 1 : header.shape.back();
  // Rows of no length take no room, so the file's size does not bound them.
  constexpr std::uint64_t kMaxEmptyRows = 1 << 20;
  if (length == 0 && rows > kMaxEmptyRows)
    fail("{}: {} empty rows are over the limit of {}; check the file", name, rows, kMaxEmptyRows);
  const bool by_columns = header.fortran_order && rows > 1 && length > 1;
  if (by_columns) stream = std::make_unique<RowsOfColumns>(std::move(stream), header);
  const IdType type{header.item_size, header.kind == 'i', header.big_endian};
  return std::make_unique<ArraySource>(std::move(stream), by_columns ? 0 : header.data_offset, type,
                                       equal_documents(rows, length), header.shape.size() == 2, filter);
}

std::optional<TokenDtype> llmc_dtype(ByteStream& stream) {
  for (const TokenDtype dtype : {TokenDtype::u16, TokenDtype::u32}) {
    const LlmcHeader header = LlmcHeader::of(dtype);
    if (stream.starts_with(as_bytes(std::span(&header, 1)).substr(0, offsetof(LlmcHeader, tokens))))
      return dtype;
  }
  return std::nullopt;
}

Source read_llmc(Stream stream, const IdFilter& filter) {
  const std::optional<TokenDtype> dtype = llmc_dtype(*stream);
  LlmcHeader header;
  const std::size_t size = stream->peek(sizeof header).copy(reinterpret_cast<char*>(&header), sizeof header);
  if (!dtype || size != sizeof header || header.tokens < 0) {
    fail("{}: the llmc header is missing, damaged or cut short; check the file and its format",
         stream->name());
  }
  return std::make_unique<ArraySource>(std::move(stream), sizeof header, IdType{size_of(*dtype)},
                                       equal_documents(1, header.tokens), false, filter);
}

Source read_megatron(Stream stream, const std::string& index_path, const IdFilter& filter) {
  const auto index = std::make_shared<MegatronIndexReader>(index_path);
  const DocumentLengths lengths = [index] { return index->next_document(); };
  return std::make_unique<ArraySource>(std::move(stream), 0, IdType{index->id_size(), index->is_signed()},
                                       lengths, true, filter);
}

}  // namespace tessera
