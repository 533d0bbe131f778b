#include "views/debug_file.h"

#include <algorithm>

#include "views/rows.h"
#include "views/view.h"

namespace tessera::views {
namespace {

// Few enough that the rows and their rendering stay in the cache.
constexpr std::size_t kTokensAtOnce = 512;

std::unique_ptr<View> make_view(Format format, const ViewSetup& setup) {
  switch (format) {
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

struct DebugFile::State {
  State(Outputs& outputs, const std::string& path, const Vocabulary& vocabulary,
        const DebugFileOptions& options)
      : out(outputs.open(path), options.write_behind),
        builder(vocabulary),
        view(make_view(options.format.value_or(format_of(path)),
                       {out, vocabulary, options.title, options.has_scores,
                        uses_color(options.color, out.is_terminal())})),
        rows_left(options.limit) {}

  void show_settled_rows() {
    const std::span<const Row> rows = builder.settled();
    const std::size_t count = std::min<std::uint64_t>(rows.size(), rows_left);
    view->add(rows.first(count));
    rows_left -= count;
    builder.drop_settled();
    out.flush_if_full();
  }

  TextOutput out;
  RowBuilder builder;
  std::unique_ptr<View> view;
  std::uint64_t rows_left;
};

DebugFile::DebugFile(Outputs& outputs, const std::string& path, const Vocabulary& vocabulary,
                     const DebugFileOptions& options)
    : state_(std::make_unique<State>(outputs, path, vocabulary, options)) {}

DebugFile::~DebugFile() = default;

void DebugFile::add(const DocumentPart& part) {
  for (std::size_t first = 0; first < part.ids.size() && !full(); first += kTokensAtOnce) {
    state_->builder.add(part, first, std::min(first + kTokensAtOnce, part.ids.size()));
    state_->show_settled_rows();
  }
}

bool DebugFile::full() const { return state_->rows_left == 0; }

void DebugFile::flush() { state_->out.flush(); }

void DebugFile::finish(std::span<const Figure> summary) {
  state_->builder.end_document();
  state_->show_settled_rows();
  state_->view->finish(summary);
  state_->out.finish();
}

}  // namespace tessera::views
