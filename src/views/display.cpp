#include "views/display.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <utf8proc.h>

#include <algorithm>

#include "base/escape.h"
#include "base/utf8.h"

namespace tessera::views {
namespace {

constexpr std::string_view kLeftToRightMark = "\u200E";

const utf8proc_property_t& properties(char32_t code) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
}

bool is_mark(char32_t code) {
  const auto category = properties(code).category;
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
         category == UTF8PROC_CATEGORY_ME;
}

bool is_invisible(char32_t code) {
  const utf8proc_property_t& of = properties(code);
  return of.category == UTF8PROC_CATEGORY_ZS || of.category == UTF8PROC_CATEGORY_CF || of.ignorable;
}

bool is_right_to_left(char32_t code) {
  const auto direction = properties(code).bidi_class;
  return direction == UTF8PROC_BIDI_CLASS_R || direction == UTF8PROC_BIDI_CLASS_AL ||
         direction == UTF8PROC_BIDI_CLASS_AN;
}

// utf8proc gives a spacing mark no column; terminals, which follow wcwidth, give it one.
std::size_t width_of(char32_t code) {
  if (code < 0x80) return 1;
  return properties(code).category == UTF8PROC_CATEGORY_MC ? 1 : properties(code).charwidth;
}

template <class Visit>
void for_each_character(std::string_view text, Visit visit) {
  for (std::size_t at = 0; at < text.size();) {
    const utf8::Char next = utf8::decode(text, at);
    visit(next, text.substr(at, next.size));
    at += next.size;
  }
}

}  // namespace

std::string visible(std::string_view bytes) {
  std::string out;
  bool has_base = false;
  for_each_character(bytes, [&](utf8::Char next, std::string_view spelling) {
    if (next.code == ' ') {
      out += "␣";
    } else if (next.valid() && is_invisible(next.code)) {
      const auto code = static_cast<unsigned>(next.code);
      out += code > 0xFFFF ? fmt::format("\\U{:08x}", code) : fmt::format("\\u{:04x}", code);
    } else {
      if (next.valid() && !has_base && is_mark(next.code)) out += "◌";
      append_escaped(out, spelling);
    }
    has_base = out.ends_with(spelling);
  });
  return out;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for_each_character(text, [&](utf8::Char next, std::string_view) { width += width_of(next.code); });
  return width;
}

std::string clipped(std::string text, std::size_t width) {
  if (display_width(text) <= width) return text;
  std::string start;
  std::size_t used = 0;
  for_each_character(text, [&](utf8::Char next, std::string_view spelling) {
    used += width_of(next.code);
    if (used < width) start += spelling;
  });
  return start + "…";
}

std::size_t terminal_columns(int descriptor, std::size_t otherwise) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : otherwise;
}

StyledText& StyledText::add(std::string_view text, std::string_view style) {
  const bool styled = color_ && !style.empty() && !text.empty();
  if (styled) bytes_.append("\x1B[").append(style) += 'm';
  bytes_ += text;
  if (styled) bytes_ += "\x1B[0m";
  for_each_character(text, [&](utf8::Char next, std::string_view) {
    width_ += width_of(next.code);
    has_right_to_left_ |= next.code >= 0x80 && is_right_to_left(next.code);
  });
  return *this;
}

StyledText& StyledText::end_direction() {
  if (std::exchange(has_right_to_left_, false)) bytes_ += kLeftToRightMark;
  return *this;
}

std::string Grid::lines() const {
  std::vector<std::size_t> widths(columns_.size());
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    widths[i % widths.size()] = std::max(widths[i % widths.size()], cells_[i].width());
  }
  std::string out;
  std::size_t spaces = 0;  // owed to the next cell that is not empty, so that no line ends in blanks
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const std::size_t column = i % widths.size();
    const std::size_t padding = widths[column] - cells_[i].width();
    const std::size_t before = columns_[column] == Align::right ? padding : 0;
    spaces += before;
    if (!cells_[i].bytes().empty()) out.append(std::exchange(spaces, 0), ' ') += cells_[i].bytes();
    spaces += padding - before + kGap;
    if (column + 1 == widths.size()) {
      out += '\n';
      spaces = 0;
    }
  }
  return out;
}

std::string summary_lines(std::span<const Figure> summary, bool color) {
  Grid grid({Grid::Align::left, Grid::Align::left}, color);
  for (const Figure& figure : summary) {
    grid.add(figure.name, style::kFaint);
    grid.add(figure.value, style::kBold);
  }
  return grid.lines();
}

}  // namespace tessera::views
