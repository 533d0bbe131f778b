#include "base/user_regex.h"

#include <new>

#include "base/error.h"
#include "base/pcre2.h"

namespace tessera {

struct UserRegex::Compiled {
  Pcre2Pointer<pcre2_code> code{nullptr, pcre2_code_free};
  Pcre2Pointer<pcre2_match_data> found{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

UserRegex::UserRegex(std::string_view pattern, Match match) : compiled_(std::make_unique<Compiled>()) {
  if (!compiled_->found) throw std::bad_alloc();
  // A token may hold part of a character, and may end in a newline, before which $ must not match.
  constexpr std::uint32_t kFlags = PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY;
  const std::uint32_t anchors = match == Match::whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0;
  int error = 0;
  PCRE2_SIZE offset = 0;
  compiled_->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                      kFlags | anchors, &error, &offset, nullptr));
  if (!compiled_->code)
    fail("byte {}: {}; put a backslash before a sign that is meant literally", offset, pcre2_message(error));
}

UserRegex::~UserRegex() = default;

bool UserRegex::matches(std::string_view text) {
  const int result = pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                 text.size(), 0, 0, compiled_->found.get(), nullptr);
  if (result < PCRE2_ERROR_NOMATCH) fail("{}; simplify the pattern", pcre2_message(result));
  return result != PCRE2_ERROR_NOMATCH;
}

}  // namespace tessera
