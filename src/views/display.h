// Text as people see it: visible, measured in terminal columns, and coloured.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/escape.h"
#include "views/document_part.h"

namespace tessera::views {

// A token's bytes with nothing invisible: a space is ␣, other blanks and joiners are escapes, and a combining
// mark with no letter to sit on gets ◌.
std::string visible(std::string_view bytes);

// Terminal columns: two for a wide character, none for a combining mark.
std::size_t display_width(std::string_view text);

// The text, or as much of it as fits in `width` columns together with an ellipsis.
std::string clipped(std::string text, std::size_t width);

// The width of the terminal behind a file descriptor, if it says.
std::size_t terminal_columns(int descriptor, std::size_t otherwise = 80);

// Parameters of the terminal's "select graphic rendition". A style with a background sets its foreground too,
// so that it reads on light and on dark terminals.
namespace style {
constexpr std::string_view kPlain, kBold = "1", kFaint = "2", kUnderlined = "4", kGood = "32", kBad = "31";
constexpr std::string_view kSpecial = "1;38;5;231;48;5;127", kLabel = "1;38;5;231;48;5;25";
constexpr std::string_view kWrong = "38;5;16;48;5;216", kWanted = "38;5;16;48;5;153";
constexpr std::string_view kAlternating[] = {"38;5;16;48;5;153", "38;5;16;48;5;223"};
}  // namespace style

// A line, or a cell of one, that knows its width whatever colours it holds.
class StyledText {
 public:
  explicit StyledText(bool color) : color_(color) {}

  // The text must be escaped already.
  StyledText& add(std::string_view text, std::string_view style = style::kPlain);

  // Ends right-to-left text, so that what follows is not drawn into it and reordered.
  StyledText& end_direction();

  const std::string& bytes() const { return bytes_; }
  std::size_t width() const { return width_; }

 private:
  std::string bytes_;
  std::size_t width_ = 0;
  bool color_;
  bool has_right_to_left_ = false;
};

// Cells in aligned columns.
class Grid {
 public:
  enum class Align : bool { left, right };
  static constexpr std::size_t kGap = 2;

  explicit Grid(std::vector<Align> columns, bool color = false)
      : columns_(std::move(columns)), color_(color) {}

  // Cells fill the rows from the left.
  void add(const StyledText& cell) { cells_.push_back(cell); }
  void add(std::string_view text, std::string_view style = style::kPlain) {
    cells_.emplace_back(color_).add(escaped(text), style);
  }
  std::string lines() const;

 private:
  std::vector<Align> columns_;
  bool color_;
  std::vector<StyledText> cells_;
};

std::string summary_lines(std::span<const Figure> summary, bool color);

}  // namespace tessera::views
