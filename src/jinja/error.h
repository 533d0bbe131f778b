// Why a template could not be compiled or rendered.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <utility>

#include "base/error.h"

namespace tessera::jinja {

// By the time that it leaves the engine, its message starts with the template's line.
class TemplateError : public Error {
 public:
  enum class Kind : std::uint8_t {
    invalid,      // jinja2 fails here too
    raised,       // the template called raise_exception
    unsupported,  // jinja2 would go on, and this engine does not know how
    limit
  };

  TemplateError(Kind kind, const std::string& message) : Error(escaped(message)), kind_(kind) {}

  Kind kind() const { return kind_; }
  TemplateError at_line(std::uint32_t line) const {
    return {kind_, fmt::format("line {}: {}", line, what())};
  }

 private:
  Kind kind_;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw TemplateError(TemplateError::Kind::invalid, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw TemplateError(TemplateError::Kind::unsupported,
                      fmt::format(format, std::forward<Args>(args)...) + " is not implemented");
}

[[noreturn, gnu::cold, gnu::noinline]] inline void past_limit(std::uint64_t limit, const char* unit) {
  throw TemplateError(TemplateError::Kind::limit, fmt::format("past the limit of {} {}", limit, unit));
}

}  // namespace tessera::jinja
