#include "pack/document_cutter.h"

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/input_file.h"
#include "base/parse_number.h"

namespace tessera::pack {
namespace {

// Whether the two are STEM_000007.EXT and STEM_000008.EXT.
bool are_consecutive(const std::filesystem::path& path, const std::filesystem::path& next) {
  const std::string stem = path.stem();
  const std::size_t start = stem.rfind('_') + 1;
  const auto number = parse_number<std::uint64_t>(std::string_view(stem).substr(start));
  if (start == 0 || stem.size() - start < 6 || !number) return false;
  return next == path.parent_path() /
                     fmt::format("{}{:06}{}", stem.substr(0, start), *number + 1, path.extension().native());
}

[[noreturn]] void fail_without_borders(const std::string& path, std::string_view cause) {
  fail(
      "{}: its documents cannot be told apart, as {}; name the token that marks them with {}, {} or {}, or "
      "give "
      "{} if each file is one document",
      input_name(path), cause, setting("tokenizer"), setting("eos_id"), setting("bos_id"), setting("no_eos"));
}

}  // namespace

void intersect(std::optional<BosEos>& common, const BosEos& other) {
  if (!common) common = other;
  if (common->bos != other.bos) common->bos.reset();
  if (common->eos != other.eos) common->eos.reset();
}

std::span<const DocumentPart> DocumentCutter::cut(const TokenBatch& batch) {
  parts_.clear();
  const TokenFileLayout* layout = nullptr;
  for (const Fragment& fragment : batch.fragments) {
    if (layout == nullptr || fragment.file != (&fragment)[-1].file) {
      layout = &reader_.layout(fragment.file);
      if (layout->has_borders) intersect(bos_eos_, layout->bos_eos);
    }
    // A numbered file may be followed by one of another kind.
    if (stream_ && fragment.starts_document && (layout->has_borders || fragment.has_labels)) end_stream();
    if (layout->has_borders) {
      add(batch, fragment, fragment.ids_begin, fragment.ids_end, fragment.ends_document);
    } else {
      cut_at_markers(batch, fragment, stream_ ? *stream_ : stream_.emplace(begin_stream(fragment)));
    }
  }
  return parts_;
}

std::span<const DocumentPart> DocumentCutter::finish() {
  parts_.clear();
  end_stream();
  return parts_;
}

DocumentCutter::Stream DocumentCutter::begin_stream(const Fragment& first) {
  has_cut_ = true;
  const TokenFileLayout& layout = reader_.layout(first.file);
  const BosEos& own = layout.bos_eos;
  Stream stream{.marker = borders_.marker, .has_labels = first.has_labels};
  if (stream.marker) (stream.marker->is_bos ? stream.bos_eos.bos : stream.bos_eos.eos) = stream.marker->id;
  if (borders_.is_chosen) return stream;
  stream.stated_documents = layout.documents;
  if (own.bos || own.eos) stream.bos_eos = own;
  if (own.bos) stream.marker = {*own.bos, true};
  if (own.eos) stream.marker = {*own.eos, false};
  return stream;
}

void DocumentCutter::cut_at_markers(const TokenBatch& batch, const Fragment& whole, Stream& stream) {
  std::size_t begin = whole.ids_begin;
  const std::size_t end = whole.ids_end;
  const std::size_t parts_before = parts_.size();
  stream.file = whole.file;
  if (!stream.first_id && begin != end) stream.first_id = batch.ids[begin];
  if (const std::optional<BorderRule::Marker> marker = stream.marker) {
    const bool may_begin = stream.bos_eos.bos == marker->id;
    for (std::size_t at = begin; (at += find_id({batch.ids.data() + at, end - at}, marker->id)) != end;
         ++at) {
      stream.has_marker = true;
      if (may_begin && at == begin && !is_open_) continue;
      const std::size_t border = marker->is_bos ? at : at + 1;
      add(batch, whole, begin, border, true);
      begin = border;
    }
  }
  stream.documents += parts_.size() - parts_before;
  if (begin != end) add(batch, whole, begin, end, false);
  if (!whole.ends_document) return;
  const std::vector<std::string>& paths = reader_.paths();
  const bool may_go_on = !whole.has_labels && whole.file + 1 != paths.size();
  if (!may_go_on || !are_consecutive(paths[whole.file], paths[whole.file + 1])) end_stream();
}

void DocumentCutter::end_stream() {
  if (!stream_) return;
  Stream stream = *stream_;
  stream_.reset();
  if (!stream.first_id) return;
  const auto& marker = stream.marker;
  const bool is_whole = marker && (marker->is_bos ? stream.first_id == marker->id : !is_open_);
  if (std::exchange(is_open_, false)) {
    if (parts_.empty()) parts_.push_back({.file = stream.file, .has_labels = stream.has_labels});
    parts_.end()[-1].ends_document = true;
    ++stream.documents;
  }
  const bool has_stated_count = stream.stated_documents.value_or(stream.documents) == stream.documents;
  intersect(bos_eos_, is_whole && has_stated_count ? stream.bos_eos : BosEos());
  if (borders_.are_needed && (marker || !borders_.is_chosen)) check(stream, is_whole);
}

void DocumentCutter::check(const Stream& stream, bool is_whole) {
  const std::string& path = reader_.paths()[stream.file];
  const bool is_one_text = stream.stated_documents == 1;
  if (is_one_text && !stream.has_marker && (!borders_.must_be_many || reader_.paths().size() > 1)) return;
  if (!stream.marker) fail_without_borders(path, "the tokenizer has no EOS token");
  const auto [id, is_bos] = *stream.marker;
  const std::string token = fmt::format("{} token {}", is_bos ? "BOS" : "EOS", id);
  if (!stream.has_marker) fail_without_borders(path, "it does not hold the " + token);

  // One text may hold many documents, with the special token's text between them. A conversation may end
  // each of its turns with that token.
  if (stream.has_labels && !stream.stated_documents && !borders_.is_chosen)
    fail_without_borders(path,
                         fmt::format("they have labels, and the {} may end each of their turns", token));
  const std::uint64_t stated = stream.stated_documents.value_or(stream.documents);
  if (stated != stream.documents && (!is_one_text || stream.has_labels)) {
    fail(
        "{}: it was written with {} documents, but the {} would cut it into {}; write it as parquet, which "
        "records them, or give {} to cut it there",
        input_name(path), stated, token, stream.documents,
        setting(is_bos ? "bos_id" : "eos_id", std::to_string(id)));
  }
  if (is_whole) return;
  if (stream.first_id == id && !borders_.is_chosen && !reader_.layout(stream.file).bos_eos.eos) {
    fail(
        "{}: it begins with the {} and does not end with it; give {} if that token begins each document, or "
        "{} "
        "if it ends each",
        input_name(path), token, setting("bos_id", std::to_string(id)), setting("eos"));
  }
  if (!std::exchange(has_warned_, true)) {
    log_.warn("{}: its {} document lacks the {}, and is taken as it is", input_name(path),
              is_bos ? "first" : "last", token);
  }
}

void DocumentCutter::add(const TokenBatch& batch, const Fragment& whole, std::size_t begin, std::size_t end,
                         bool ends) {
  parts_.push_back(
      {.ids = {batch.ids.data() + begin, end - begin},
       .trained = whole.has_labels ? batch.trained.data() + begin : nullptr,
       .kept = batch.kept.empty() ? std::string_view() : batch.kept[&whole - batch.fragments.data()],
       .file = whole.file,
       .ends_document = ends,
       .has_labels = whole.has_labels});
  is_open_ = !ends;
}

}  // namespace tessera::pack
