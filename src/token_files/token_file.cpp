#include "token_files/token_file.h"

#include <cerrno>
#include <limits>

#include "base/error.h"
#include "tensor/npy_header.h"

namespace tessera {
namespace {

constexpr std::uint64_t kMaxI32 = std::numeric_limits<std::int32_t>::max();

}  // namespace

TokenFile::TokenFile(Outputs& outputs, const std::string& path, const TokenEncoding& encoding,
                     std::span<const std::string> kept_names)
    : encoding_(encoding), data_(outputs.open(paths_of(path, encoding.format).front())) {
  if (is_binary(encoding.format) && data_.is_terminal()) {
    fail_usage("binary output would garble the terminal; name a file with {}", setting("output"));
  }
  if (!header().empty() && !data_.seekable()) {
    fail_usage(
        "{}: this format has a header, which cannot be filled in on a pipe; name a file with {}, or use {}",
        data_.name(), setting("output"), setting("format", "bin"));
  }
  pending_->blocks.write(header());
  if (encoding.format == TokenFormat::parquet) pending_->parquet.emplace(data_, path, kept_names);
  if (encoding.format != TokenFormat::megatron) return;
  index_file_ = &outputs.open(path + ".idx");
  pending_->index.emplace(encoding.dtype);
}

std::vector<std::string> TokenFile::paths_of(const std::string& path, TokenFormat format) {
  if (format == TokenFormat::megatron) return {path + ".bin", path + ".idx"};
  return {path};
}

std::vector<const OutputFile*> TokenFile::outputs() const {
  if (index_file_ != nullptr) return {&data_, index_file_};
  return {&data_};
}

std::string TokenFile::header() const {
  if (encoding_.format == TokenFormat::npy) {
    const std::optional<std::uint64_t> row = encoding_.row_length;
    return format_npy_header(encoding_.dtype == TokenDtype::u16 ? "<u2" : "<u4",
                             row ? std::vector{tokens_ / *row, *row} : std::vector{tokens_});
  }
  if (encoding_.format != TokenFormat::llmc) return "";
  LlmcHeader header = LlmcHeader::of(encoding_.dtype);
  header.tokens = static_cast<std::int32_t>(tokens_);
  return std::string(as_bytes(std::span(&header, 1)));
}

void TokenFile::write(std::span<const Fragment> fragments, const RenderedTokens& rendered) {
  if (fragments.empty()) return;
  tokens_ += fragments.back().ids_end - fragments.front().ids_begin;
  if (encoding_.format == TokenFormat::llmc && tokens_ > kMaxI32) {
    fail("{}: an llmc file holds at most {} tokens; split the output with {}", data_.name(), kMaxI32,
         setting("file_tokens"));
  }
  if (std::optional<MegatronIndexWriter>& index = pending_->index) {
    for (const Fragment& fragment : fragments) {
      const std::uint64_t length = fragment.first_index + (fragment.ids_end - fragment.ids_begin);
      if (length > kMaxI32) {
        fail("{}: document {} is over Megatron's limit of {} tokens; split it into shorter ones, or use {}",
             data_.name(), fragment.document, kMaxI32, setting("format", "bin"));
      }
      if (fragment.ends_document) index->add_document(static_cast<std::int32_t>(length));
    }
  }
  std::string_view bytes = PaddedText(rendered.bytes);
  if (const std::optional<std::size_t> due = rendered.waiting_offsets_due) {
    pending_->blocks.write(bytes.substr(0, *due));
    bytes.remove_prefix(*due);
    pending_->offsets.replay([&](std::string_view offsets) { pending_->blocks.write(offsets); });
    pending_->offsets.clear();
  }
  pending_->blocks.write(bytes);
  pending_->offsets.append(PaddedText(rendered.waiting_offsets));
}

void TokenFile::close() {
  if (ParquetFile* const table = parquet()) table->close();
  pending_->blocks.flush();
  data_.replace_header(header());
  data_.close();
  if (const std::optional<MegatronIndexWriter>& index = pending_->index; index) {
    index->write_to(*index_file_);
    index_file_->close();
  }
  pending_.reset();
}

}  // namespace tessera
