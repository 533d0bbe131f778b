#include "base/user_regex.h"

#include "base/pcre2.h"

namespace tessera {

UserRegex::UserRegex(std::string_view pattern, Options options)
    : is_literal_(!pattern.empty() &&
                  (options.is_literal || pattern.find_first_of(R"(\^$.[|()?*+{)") == pattern.npos)) {
  // A text may hold part of a character, and may end in a newline, before which $ must not match.
  std::uint32_t flags = is_literal_ ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_DOLLAR_ENDONLY;
  if (!is_literal_ || options.ignores_case) flags |= PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
  if (options.ignores_case) flags |= PCRE2_CASELESS;
  if (options.match == Match::whole) flags |= PCRE2_ANCHORED | PCRE2_ENDANCHORED;
  code_ = std::make_shared<Pcre2>(pattern, flags);
}

bool UserRegex::matches(std::string_view text) const { return code_->find(text, 0).has_value(); }

void UserRegex::for_each_match(std::string_view text,
                               const std::function<void(std::size_t, std::size_t)>& visit) const {
  code_->for_each_match(text, 0, std::cref(visit));
}

}  // namespace tessera
