#include "token_files/token_file.h"

#include <limits>

#include "base/error.h"
#include "tensor/npy_header.h"

namespace tessera {
namespace {

constexpr std::uint64_t kMaxI32 = std::numeric_limits<std::int32_t>::max();

void refuse_unfit_stream(const OutputFile& output, bool has_header, const std::string& path_setting) {
  if (output.is_terminal())
    fail_usage("binary output would garble the terminal; name a file with {}", path_setting);
  if (has_header && !output.seekable()) {
    fail_usage(
        "{}: this format has a header, which cannot be filled in on a pipe; name a file with {}, or use {}",
        output.name(), path_setting, setting("format", "bin"));
  }
}

}  // namespace

TokenFile::TokenFile(Outputs& outputs, const std::string& path, const std::string& mask_path,
                     const TokenEncoding& encoding, std::span<const std::string> kept_names)
    : encoding_(encoding), data_(outputs.open(paths_of(path, encoding.format).front())) {
  if (is_binary(encoding.format)) refuse_unfit_stream(data_, !header().empty(), setting("output"));
  blocks_.write(header());
  if (encoding.format == TokenFormat::parquet) parquet_.emplace(data_, path, encoding, kept_names);
  if (encoding.format == TokenFormat::megatron) {
    index_file_ = &outputs.open(path + ".idx");
    index_.emplace(encoding.dtype);
  }
  if (!encoding.with_mask) return;
  mask_file_ = &outputs.open(mask_path);
  refuse_unfit_stream(*mask_file_, !mask_header().empty(), setting("mask_output"));
  mask_.emplace(*mask_file_).write(mask_header());
}

std::vector<std::string> TokenFile::paths_of(const std::string& path, TokenFormat format) {
  if (format == TokenFormat::megatron) return {path + ".bin", path + ".idx"};
  return {path};
}

std::vector<std::uint64_t> TokenFile::shape() const {
  const std::optional<std::uint64_t> row = encoding_.row_length;
  return row ? std::vector{tokens_ / *row, *row} : std::vector{tokens_};
}

std::string TokenFile::header() const {
  constexpr std::string_view kNpyTypes[] = {"<u2", "<u4", "<i8"};
  if (encoding_.format == TokenFormat::npy)
    return format_npy_header(kNpyTypes[static_cast<int>(encoding_.dtype)], shape());
  if (encoding_.format != TokenFormat::llmc) return "";
  LlmcHeader header = LlmcHeader::of(encoding_.dtype);
  header.tokens = static_cast<std::int32_t>(tokens_);
  return std::string(as_bytes(std::span(&header, 1)));
}

std::string TokenFile::mask_header() const {
  return format_of_path(mask_file_->name()) == TokenFormat::npy ? format_npy_header("|b1", shape()) : "";
}

void TokenFile::write(const TokenBatch& batch, std::span<const Fragment> fragments,
                      const RenderedTokens& rendered, std::uint64_t& lengths_room) {
  if (fragments.empty()) return;
  tokens_ += fragments.back().ids_end - fragments.front().ids_begin;
  if (encoding_.format == TokenFormat::llmc && tokens_ > kMaxI32) {
    fail("{}: an llmc file holds at most {} tokens; split the output with {}", data_.name(), kMaxI32,
         setting("file_tokens"));
  }
  if (index_) add_to_index(fragments);
  if (parquet_) {
    for (const Fragment& fragment : fragments) parquet_->add(batch, fragment);
  } else if (is_flat(encoding_.format) && encoding_.packed) {
    for (const Fragment& row : fragments)
      borders_.add_row(row.ids_end - row.ids_begin, seq_lengths_of(batch, row), lengths_room);
  } else if (is_flat(encoding_.format)) {
    borders_.add(fragments, lengths_room);
  }

  const std::string_view bytes = PaddedText(rendered.bytes);
  std::size_t written = 0;
  for (std::size_t i = 0; i < waiting_.size(); ++i) {
    if (const std::optional<std::size_t> due = rendered.waiting[i].due) {
      blocks_.write(bytes.substr(written, *due - written));
      written = *due;
      waiting_[i].replay([&](std::string_view text) { blocks_.write(text); });
      waiting_[i].clear();
    }
    waiting_[i].append(PaddedText(rendered.waiting[i].text));
  }
  blocks_.write(bytes.substr(written));
  if (mask_) mask_->write(as_bytes(std::span(rendered.mask)));
}

void TokenFile::add_to_index(std::span<const Fragment> fragments) {
  for (const Fragment& fragment : fragments) {
    const std::uint64_t length = fragment.first_index + (fragment.ids_end - fragment.ids_begin);
    if (length > kMaxI32) {
      fail("{}: document {} is over Megatron's limit of {} tokens; split it into shorter ones, or use {}",
           data_.name(), fragment.document, kMaxI32, setting("format", "bin"));
    }
    if (index_ && fragment.ends_document) index_->add_document(static_cast<std::int32_t>(length));
  }
}

Manifest::File TokenFile::close(const TokenOrigin& origin, bool is_part) {
  if (parquet_) parquet_->close(format_origin(origin));
  blocks_.flush();
  data_.replace_header(header());
  data_.close();
  Manifest::File file{list_output(data_, is_part)};
  borders_.finish(file);
  if (index_) {
    index_->write_to(*index_file_);
    index_file_->close();
    file.index = list_output(*index_file_, is_part);
  }
  if (mask_) {
    mask_->flush();
    mask_file_->replace_header(mask_header());
    mask_file_->close();
    if (!mask_file_->hidden_path().empty()) file.mask = list_output(*mask_file_, is_part);
  }
  return file;
}

ListedFile list_output(const OutputFile& output, bool is_part) {
  ListedFile listed{output.name(), output.size()};
  if (!output.hidden_path().empty()) listed.sample = shards::sampled_hash(output.hidden_path());
  if (is_part) listed.hash = output.hash();
  return listed;
}

}  // namespace tessera
