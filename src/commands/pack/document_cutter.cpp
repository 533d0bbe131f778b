#include "commands/pack/document_cutter.h"

#include <cwchar>
#include <filesystem>
#include <utility>

#include "base/input_file.h"
#include "base/parse_number.h"
#include "base/setting.h"

namespace tessera {
namespace {

// The C library's search for a 32-bit value is vector code on every CPU.
std::size_t find_id(const TokenBatch& batch, std::size_t begin, std::size_t end, TokenId id) {
  static_assert(sizeof(wchar_t) == sizeof(TokenId));
  const auto* ids = reinterpret_cast<const wchar_t*>(batch.ids.data());
  const wchar_t* found = std::wmemchr(ids + begin, static_cast<wchar_t>(id), end - begin);
  return found == nullptr ? end : found - ids;
}

// Whether the two are STEM_000007.EXT and STEM_000008.EXT, between which a document may go on.
bool are_consecutive(const std::filesystem::path& path, const std::filesystem::path& next) {
  const std::string stem = path.stem();
  const std::size_t start = stem.rfind('_') + 1;
  const auto number = parse_number<std::uint64_t>(std::string_view(stem).substr(start));
  if (start == 0 || stem.size() - start < 6 || !number) return false;
  return next == path.parent_path() /
                     fmt::format("{}{:06}{}", stem.substr(0, start), *number + 1, path.extension().native());
}

}  // namespace

std::span<const Fragment> DocumentCutter::cut(const TokenBatch& batch) {
  fragments_.clear();
  for (const Fragment& fragment : batch.fragments) {
    file_ = fragment.file;
    if (!reader_.layout(fragment.file).has_borders) {
      cut_at_markers(batch, fragment);
      continue;
    }
    if (fragment.starts_document && is_open_) add(fragment.ids_begin, fragment.ids_begin, true);
    add(fragment.ids_begin, fragment.ids_end, fragment.ends_document);
  }
  return fragments_;
}

void DocumentCutter::cut_at_markers(const TokenBatch& batch, const Fragment& whole) {
  std::size_t begin = whole.ids_begin;
  const std::size_t end = whole.ids_end;
  const bool is_bos = marker_ && marker_->is_bos;
  if (is_bos && !is_open_ && begin != end && batch.ids[begin] != marker_->id) warn_of_unmarked_tokens();
  for (std::size_t at = begin; marker_ && (at = find_id(batch, at, end, marker_->id)) != end; ++at) {
    const std::size_t border = is_bos ? at : at + 1;
    if (border != begin || is_open_) add(begin, border, true);
    begin = border;
  }
  const std::vector<std::string>& paths = reader_.paths();
  const bool ends =
      whole.ends_document && (file_ + 1 == paths.size() || !are_consecutive(paths[file_], paths[file_ + 1]));
  if (begin == end && !(ends && is_open_)) return;
  add(begin, end, ends);
  if (ends && !is_bos) warn_of_unmarked_tokens();
}

void DocumentCutter::add(std::size_t begin, std::size_t end, bool ends_document) {
  fragments_.push_back({.ids_begin = begin,
                        .ids_end = end,
                        .document = documents_,
                        .file = file_,
                        .ends_document = ends_document});
  documents_ += ends_document;
  is_open_ = !ends_document;
}

void DocumentCutter::warn_of_unmarked_tokens() {
  const std::string cause =
      !marker_ ? "the tokenizer has no EOS token, so the file is one document"
      : marker_->is_bos
          ? fmt::format("it does not begin with the BOS token {}, so its first document lacks one",
                        marker_->id)
          : fmt::format("it does not end with the EOS token {}, so its last document lacks one", marker_->id);
  std::exchange(log_, &Log::silent())
      ->warn("{}: {}; if another token marks its documents, name that with {}, {}, {} or {}",
             input_name(reader_.paths()[file_]), cause, setting("tokenizer"), setting("eos_id"),
             setting("bos"), setting("bos_id"));
}

}  // namespace tessera
