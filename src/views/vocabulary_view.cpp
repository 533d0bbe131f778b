#include "views/vocabulary_view.h"

#include <fmt/core.h>

#include "views/cells.h"
#include "views/display.h"
#include "views/page.h"

namespace tessera::views {
namespace {

// The text comes last, so that one long token widens no column.
void write_vocabulary_table(std::span<const TokenId> ids, const ViewSetup& setup) {
  Grid grid({Grid::Align::right, Grid::Align::left, Grid::Align::left, Grid::Align::left}, setup.color);
  for (const char* name : {"id", "special", "bytes", "text"}) grid.add(name, style::kBold);
  for (const TokenId id : ids) {
    const bool is_special = setup.vocabulary.kind(id) == TokenKind::special;
    grid.add(std::to_string(id));
    grid.add(is_special ? "true" : "false", is_special ? style::kPlain : style::kFaint);
    grid.add(short_hex(setup.vocabulary.bytes(id)), style::kFaint);
    grid.add(visible(setup.vocabulary.bytes(id)), is_special ? style::kSpecial : style::kAlternating[0]);
  }
  setup.out.write(grid.lines());
}

void write_vocabulary_page(std::span<const TokenId> ids, const ViewSetup& setup) {
  std::string entries = "[";
  std::size_t special = 0;
  for (const TokenId id : ids) {
    const std::string_view bytes = setup.vocabulary.bytes(id);
    special += setup.vocabulary.kind(id) == TokenKind::special;
    append_item(entries,
                fmt::format(R"([{},{},{},"{}","{}"])", id, json_string(bytes), json_string(visible(bytes)),
                            hex(bytes), name_of(setup.vocabulary.kind(id))));
  }
  const Figure summary[] = {{"tokens", with_commas(ids.size())}, {"special", with_commas(special)}};
  setup.out.write(page_start(Page::vocabulary, setup.title) + json_element("entries", entries + ']'));
  setup.out.write(page_end(Page::vocabulary, summary, ""));
}

}  // namespace

void write_vocabulary(Format format, std::span<const TokenId> ids, const ViewSetup& setup) {
  if (format == Format::table) return write_vocabulary_table(ids, setup);
  if (format == Format::html) return write_vocabulary_page(ids, setup);
  if (format == Format::tsv) setup.out.write("id\ttext\tbytes\tspecial\n");
  for (const TokenId id : ids) {
    const std::string_view bytes = setup.vocabulary.bytes(id);
    const bool is_special = setup.vocabulary.kind(id) == TokenKind::special;
    setup.out.write(format == Format::tsv
                        ? fmt::format("{}\t{}\t{}\t{}\n", id, text_cell(bytes), hex(bytes), is_special)
                        : fmt::format(R"({{"id":{},"text":{},"bytes":"{}","special":{}}})"
                                      "\n",
                                      id, json_string(bytes), hex(bytes), is_special));
  }
}

}  // namespace tessera::views
