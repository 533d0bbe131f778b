#include "views/debug_file.h"

#include <algorithm>

namespace tessera::views {
namespace {

// Few enough that the rows and their rendering stay in the cache.
constexpr std::size_t kTokensAtOnce = 512;

std::unique_ptr<View> make_view(TextOutput& out, const std::string& path, const Vocabulary& vocabulary,
                                const DebugFileOptions& options) {
  const ViewSetup setup{.out = out,
                        .vocabulary = vocabulary,
                        .title = options.title,
                        .has_scores = options.has_scores,
                        .color = uses_color(options.color, out.is_terminal()),
                        .has_baseline = options.has_baseline};
  switch (options.format.value_or(format_of(path))) {
    case Format::tsv:
      return make_tsv_view(setup);
    case Format::jsonl:
      return make_jsonl_view(setup);
    case Format::html:
      return make_page_view(setup);
    default:
      return make_table_view(setup);
  }
}

}  // namespace

DebugFile::DebugFile(Outputs& outputs, const std::string& path, const Vocabulary& vocabulary,
                     const DebugFileOptions& options)
    : out_(outputs.open(path), options.write_behind),
      builder_(vocabulary),
      view_(make_view(out_, path, vocabulary, options)),
      rows_left_(options.limit) {}

DebugFile::DebugFile(const Vocabulary& vocabulary, const DebugFileOptions& options)
    : builder_(vocabulary), view_(make_view(out_, "", vocabulary, options)), rows_left_(options.limit) {}

void DebugFile::add(const DocumentPart& part) {
  for (std::size_t first = 0; first < part.ids.size() && !full(); first += kTokensAtOnce) {
    builder_.add(part, first, std::min(first + kTokensAtOnce, part.ids.size()));
    show_settled_rows();
  }
}

void DebugFile::show_settled_rows() {
  const std::span<const Row> rows = builder_.settled();
  const std::size_t count = std::min<std::uint64_t>(rows.size(), rows_left_);
  view_->add(rows.first(count));
  rows_left_ -= count;
  builder_.drop_settled();
  out_.flush_if_full();
}

void DebugFile::finish(std::span<const Figure> summary) {
  builder_.end_document();
  show_settled_rows();
  view_->finish(summary);
  out_.finish();
}

}  // namespace tessera::views
