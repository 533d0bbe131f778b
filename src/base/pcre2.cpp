#include "base/pcre2.h"

#include <new>
#include <string>

#include "base/error.h"

namespace tessera {
namespace {

std::string pcre2_message(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

// PCRE2's working memory. One for each thread serves every pattern.
struct MatchScratch {
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  MatchScratch() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }
  Owned<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, 64 << 20, nullptr), pcre2_jit_stack_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

}  // namespace

Pcre2::Pcre2(std::string_view pattern, std::uint32_t flags) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), flags, &error,
                            &offset, nullptr));
  if (!code_) {
    fail("the pattern does not compile: {}; put a backslash before a sign that is meant literally",
         pcre2_message(error));
  }
  // Where this fails, matching falls back on the interpreter.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::optional<std::pair<std::size_t, std::size_t>> Pcre2::find(std::string_view text, std::size_t from,
                                                               std::uint32_t flags) const {
  static thread_local MatchScratch scratch;
  const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()),
                                 text.size(), from, flags, scratch.data.get(), scratch.context.get());
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) fail("the pattern gave up: {}; simplify it", pcre2_message(status));
  const PCRE2_SIZE* match = pcre2_get_ovector_pointer(scratch.data.get());
  return std::pair(match[0], match[1]);
}

}  // namespace tessera
