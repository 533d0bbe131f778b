// The lines of a small text file, as people save it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "base/error.h"
#include "base/utf8.h"

namespace tessera {

// Calls visit(line, number) for each line that is not blank, without blanks at its ends. A byte-order mark is
// dropped, and a line ends with LF, CRLF or CR.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    fail("the file is UTF-16; save it as UTF-8");
  text = utf8::without_byte_order_mark(text);
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line(text.begin(),
                          std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
    while (!line.empty() && is_blank(line.front())) line.remove_prefix(1);
    while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
    if (!line.empty()) visit(line, number);
  }
}

}  // namespace tessera
