#include "token_files/token_writer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "streams/unpack.h"
#include "token_files/output_sets.h"
#include "token_files/token_file.h"

namespace tessera {
namespace {

// Of the documents' lengths in a manifest: enough for about eight million documents.
constexpr std::uint64_t kMaxLengthsBytes = 32 << 20;

void check_mask_path(const TokenOutputOptions& options) {
  const std::string& path = options.mask_path;
  if (has_compressed_name(path) ||
      (format_of_path(path) != TokenFormat::npy && holds_labels(format_of_path(path))))
    fail_usage("{}: a mask is an npy file or bare bytes; name it .npy or .bin", path);
  if (!names_a_file(path) && (options.file_tokens || options.part || !names_a_file(options.path)))
    fail_usage("{} cannot go to a pipe here; name a file", setting(options.mask_setting));
}

TokenEncoding choose_encoding(const TokenOutputOptions& options, std::size_t vocabulary_size,
                              std::size_t slots) {
  const TokenFormat format = options.chosen_format();
  const bool is_megatron = format == TokenFormat::megatron;
  if (has_compressed_name(options.path)) {
    fail_usage("{}: output is not compressed; drop the extension, and run gzip or zstd on the result",
               options.path);
  }
  if (options.offsets && format != TokenFormat::jsonl)
    fail_usage("only jsonl holds {}; add {}", setting("offsets"), setting("format", "jsonl"));
  if (is_megatron && !names_a_file(options.path)) {
    fail_usage("megatron is a pair of files, P.bin and P.idx, and cannot go to a pipe; give {}",
               setting("output", "P"));
  }
  if (options.file_tokens && !names_a_file(options.path)) {
    fail_usage("{} writes numbered files; give their name with {}", setting("file_tokens"),
               setting("output"));
  }
  if (!options.mask_path.empty()) check_mask_path(options);
  const std::vector<std::string>& kept = options.kept_names;
  for (const std::string& name : kept) {
    if (holds_labels(format) && (name == "input_ids" || (name == "ids" && format == TokenFormat::jsonl) ||
                                 std::ranges::count(kept, name) > 1)) {
      fail_usage("{}: two columns would be named \"{}\"; leave it out", setting("keep"), name);
    }
  }
  if (format == TokenFormat::llmc && options.dtype == TokenDtype::i64)
    fail_usage("llmc has no ids of 64 bits; use {}", setting("dtype", "u32"));
  const TokenDtype narrowest = narrowest_dtype(vocabulary_size);
  if (options.dtype && *options.dtype < narrowest) {
    fail_usage("{} cannot hold a vocabulary of {} ids; use u32", setting("dtype", "u16"), vocabulary_size);
  }
  const TokenDtype usual =
      is_megatron && vocabulary_size >= kMegatronWideVocabulary ? TokenDtype::u32 : narrowest;
  return {.format = format,
          .dtype = options.dtype.value_or(usual),
          .offsets = options.offsets,
          .row_length = options.row_length,
          .packed = options.packed,
          .with_kept = holds_labels(format) && !kept.empty(),
          .keeps_labels = std::ranges::count(kept, "labels") != 0,
          .with_mask = !options.mask_path.empty(),
          .trains_all = options.train_on == TrainOn::all,
          .write_behind = slots > 1};
}

std::uint64_t count_id(std::span<const TokenId> ids, TokenId id) {
  std::uint64_t count = 0;
  constexpr std::size_t kGroup = 128;  // of a fixed size, which the compiler makes vector code of
  for (; ids.size() >= kGroup; ids = ids.subspan(kGroup)) {
    std::uint32_t found = 0;
    for (std::size_t i = 0; i < kGroup; ++i) found += ids[i] == id;
    count += found;
  }
  return count + std::ranges::count(ids, id);
}

// The EOS of a document that ends with an empty fragment lies in an earlier batch, and is not looked at.
bool has_markers_in_place(const TokenBatch& batch, const BosEos& markers) {
  const std::size_t least = markers.bos && markers.eos ? 2 : 1;
  return std::ranges::all_of(batch.fragments, [&](const Fragment& fragment) {
    const std::span<const TokenId> ids = batch.ids_of(fragment);
    if (fragment.ends_document && fragment.first_index + ids.size() < least) return false;
    return ids.empty() || ((!markers.bos || fragment.first_index != 0 || ids.front() == markers.bos) &&
                           (!markers.eos || !fragment.ends_document || ids.back() == markers.eos));
  });
}

}  // namespace

struct TokenWriter::Slot {
  RenderedTokens rendered;
  std::uint64_t markers = 0;
  bool are_markers_in_place = true;
};

TokenWriter::TokenWriter(Outputs& outputs, const TokenOutputOptions& options, const TokenOrigin& origin,
                         std::size_t slots)
    : outputs_(outputs),
      options_(options),
      encoding_(choose_encoding(options, origin.vocabulary_size, slots)),
      first_encoding_(encoding_),
      slots_(slots),
      manifest_{.format = format(),
                .dtype = encoding_.dtype,
                .origin = origin,
                .offsets = options.offsets,
                .file_tokens = options.file_tokens,
                .row_length = options.row_length,
                .label = options.part},
      markers_(is_flat(format()) && !options.packed && !options.row_length ? origin.bos_eos : BosEos()) {
  const bool is_visible =
      options.part || is_binary(format()) || (format() == TokenFormat::ids && encoding_.with_mask);
  const bool has_manifest = names_a_file(options.path) &&
                            (options.part || format() != TokenFormat::parquet) &&
                            (is_visible || origin.must_be_told());
  const std::string manifest = is_visible ? manifest_path(options.path) : hidden_manifest_path(options.path);
  if (has_manifest) refuse_taking_manifest(manifest, format(), options.file_tokens.has_value());
  // A part is nothing without its manifest, which is therefore the last file to appear.
  if (options.part) outputs.make_part();
  if (has_manifest && options.part) manifest_file_ = &outputs.open(manifest);
  open_next_file();
  if (has_manifest && !options.part) manifest_file_ = &outputs.open_description(manifest);
  if (options.file_tokens) replace_numbered_files(outputs, options.path, format(), options.force);
  if (options.file_tokens && encoding_.with_mask)
    replace_numbered_files(outputs, options.mask_path, TokenFormat::bin, options.force);
  if (options.lists_lengths || encoding_.with_mask) lengths_room_ = kMaxLengthsBytes;
  if (options.expects_labels) expect_labels();
}

TokenWriter::~TokenWriter() = default;

void TokenWriter::open_next_file() {
  const auto numbered = [&](const std::string& path, TokenFormat of_path) {
    return options_.file_tokens ? numbered_path(path, of_path, manifest_.files.size()) : path;
  };
  file_ = std::make_unique<TokenFile>(outputs_, numbered(options_.path, format()),
                                      numbered(options_.mask_path, TokenFormat::bin), encoding_,
                                      options_.kept_names);
}

void TokenWriter::close_file(bool ends_within_document) {
  manifest_.files.push_back(
      std::exchange(file_, nullptr)->close(manifest_.origin, options_.part.has_value()));
  manifest_.files.back().ends_within_document = ends_within_document;
}

void TokenWriter::expect_labels() {
  if (!has_begun_) lengths_room_ = kMaxLengthsBytes;
  if (std::exchange(has_seen_labels_, true) || (encoding_.trains_all && encoding_.keeps_labels)) return;
  if (tessera::holds_labels(format())) {
    if (encoding_.keeps_labels)
      fail_usage("{}: the documents' masks are written as \"labels\"; leave it out", setting("keep"));
    if (has_begun_ && outputs_.can_start_over()) throw LateLabels();
    if (has_begun_ && encoding_.trains_all) return;
    if (has_begun_) {
      fail(
          "documents with labels follow some that were written without, and a pipe cannot start over; name "
          "files for input and output, or put a document with labels first");
    }
    with_labels_ = encoding_.with_labels = true;
  }
  manifest_.has_labels = holds_labels();
}

void TokenWriter::check_mask(const TokenBatch& batch, const Fragment& fragment) const {
  const std::span<const std::uint8_t> trained = mask_of(encoding_, batch, fragment);
  if (trained.empty() || holds_labels()) return;
  if (std::find(trained.begin() + (fragment.first_index == 0 ? 1 : 0), trained.end(), 0) == trained.end())
    return;
  fail(
      "document {} has untrained tokens, and {} holds only ids; write the mask with {}, use jsonl or "
      "parquet, "
      "or drop it with {}",
      fragment.document, name_of(format()), setting(options_.mask_setting), setting("train_on", "all"));
}

void TokenWriter::render(const TokenBatch& batch, std::size_t slot) {
  TokenEncoding encoding = first_encoding_;
  encoding.with_labels = with_labels_;
  render_tokens(encoding, batch, batch.fragments, slots_[slot].rendered);
  if (const std::optional<TokenId> marker = markers_.eos ? markers_.eos : markers_.bos) {
    slots_[slot].markers = count_id(batch.ids, *marker);
    slots_[slot].are_markers_in_place = has_markers_in_place(batch, markers_);
  }
}

void TokenWriter::write(const TokenBatch& batch, std::size_t slot) {
  if (batch.fragments.empty()) return;
  if (!batch.trained.empty()) expect_labels();
  if (!batch.trained.empty() && !options_.packed && !options_.row_length) {
    for (const Fragment& fragment : batch.fragments) check_mask(batch, fragment);
  }
  has_begun_ = true;
  follow_documents(batch, slots_[slot]);

  RenderedTokens& rendered = slots_[slot].rendered;
  const std::uint64_t limit = options_.file_tokens.value_or(UINT64_MAX);
  if (file_->tokens() + batch.ids.size() > limit) return write_across_files(batch, limit, rendered);
  if (rendered.with_labels != encoding_.with_labels)
    render_tokens(encoding_, batch, batch.fragments, rendered);
  file_->write(batch, batch.fragments, rendered, lengths_room_);
}

void TokenWriter::follow_documents(const TokenBatch& batch, const Slot& slot) {
  manifest_.tokens += batch.ids.size();
  manifest_.documents += batch.fragments.size() - (batch.fragments.end()[-1].ends_document ? 0 : 1);
  marker_count_ += slot.markers;
  are_markers_in_place_ &= slot.are_markers_in_place;
  if (markers_.eos && batch.fragments[0].ends_document && batch.ids_of(batch.fragments[0]).empty())
    are_markers_in_place_ &= last_id_ == markers_.eos;
  if (!batch.ids.empty()) last_id_ = batch.ids.end()[-1];
}

// A new file is begun only for a token, so none is empty, and empty documents stay with what precedes them.
void TokenWriter::write_across_files(const TokenBatch& batch, std::uint64_t limit, RenderedTokens& rendered) {
  // A reply must not get a row without its prompt.
  const bool keeps_documents = format() == TokenFormat::megatron || options_.packed || encoding_.with_labels;
  std::vector<Fragment> parts;
  const auto write_parts = [&] {
    render_tokens(encoding_, batch, parts, rendered);
    file_->write(batch, parts, rendered, lengths_room_);
    parts.clear();
  };
  std::uint64_t room = limit - std::min(limit, file_->tokens());
  for (Fragment rest : batch.fragments) {
    while (rest.ids_end - rest.ids_begin > room &&
           (!keeps_documents || (room == 0 && rest.first_index == 0))) {
      Fragment part = rest;
      part.ids_end = rest.ids_begin += room;
      part.ends_document = part.first_index + room != 0;
      if (part.ends_document) parts.push_back(part);
      rest.first_index = 0;
      write_parts();
      close_file(part.ends_document);
      open_next_file();
      room = limit;
    }
    parts.push_back(rest);
    room -= std::min<std::uint64_t>(room, rest.ids_end - rest.ids_begin);
  }
  write_parts();
}

void TokenWriter::set_totals(const Totals& totals, std::optional<ListedFile> rows) {
  if (totals.documents != manifest_.documents) lengths_room_ = 0;
  manifest_.documents = totals.documents;
  manifest_.bytes = totals.bytes;
  if (totals.has_labels) manifest_.trained_tokens = totals.tokens - totals.untrained_tokens;
  manifest_.rows = std::move(rows);
}

// Rows that were cut without regard for documents have no borders. Nor has a lone document, so that it can
// still be cut at the special tokens that its text may have held.
Borders TokenWriter::choose_borders() const {
  if (!is_flat(format()) || (options_.row_length && !options_.packed)) return Borders::none;
  const BosEos& claimed = manifest_.origin.bos_eos;
  const std::uint64_t each = markers_.bos == markers_.eos ? 2 : 1;
  if ((markers_.bos || markers_.eos) && claimed.bos == markers_.bos && claimed.eos == markers_.eos &&
      are_markers_in_place_ && marker_count_ == each * manifest_.documents)
    return markers_.eos ? Borders::eos : Borders::bos;
  const bool is_lone = manifest_.documents <= 1 && !encoding_.with_mask && !options_.packed;
  return lengths_room_ == 0 || is_lone ? Borders::none : Borders::lengths;
}

void TokenWriter::finish(Log& log) {
  close_file(false);
  manifest_.borders = choose_borders();
  for (Manifest::File& file : manifest_.files) {
    if (manifest_.borders != Borders::eos && manifest_.borders != Borders::bos) file.landmarks.clear();
    // In text, a cut ends a line, and so a document, whether or not there is a manifest.
    const bool is_text = !is_binary(format()) && !options_.part && !encoding_.with_mask;
    if (is_text || (is_flat(format()) && manifest_.borders == Borders::none))
      file.ends_within_document = false;
    if (names_a_file(options_.path)) remove_stale_descriptions(outputs_, file.path, format(), log);
  }
  if (manifest_file_ != nullptr) manifest_file_->write(format_manifest(manifest_file_->name(), manifest_));
}

}  // namespace tessera
