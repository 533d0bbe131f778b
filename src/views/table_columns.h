// The columns of the token table, and which of them a narrow window has room for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "views/display.h"
#include "views/view.h"

namespace tessera::views {

class TableColumns {
 public:
  explicit TableColumns(const ViewSetup& setup);

  // The rows under their headings. `styles` has the colour of each row's text.
  std::string lines(std::span<const Row> rows, std::span<const std::string_view> styles) const;

  // Says what the window had no room for, if anything.
  std::string omissions() const;

 private:
  // Numbers come before text: a terminal draws digits that follow right-to-left text into it.
  enum class Column : std::uint8_t {
    doc,
    index,
    id,
    start,
    end,
    trained,
    nll,
    baseline_nll,
    kl,
    rank,
    entropy,
    bytes,
    text,
    part_of,
    label,
    top,
    baseline_top
  };

  // Guesses are left off where they would take more than `room`.
  StyledText cell_of(Column column, const Row& row, std::string_view text_style, std::size_t room) const;
  StyledText guesses(std::span<const Guess> top, const Row& row, std::size_t room) const;
  StyledText cell(std::string_view text, std::string_view style = style::kPlain) const;

  const Vocabulary& vocabulary_;
  bool color_;
  std::size_t window_;
  std::vector<Column> columns_;
  std::string left_out_;
};

}  // namespace tessera::views
