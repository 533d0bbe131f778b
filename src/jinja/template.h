// A Jinja template, rendered as transformers' sandboxed jinja2 renders it. Whatever the engine does not
// implement is a TemplateError, never other text. A template can reach nothing but its variables and the
// date.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "jinja/context.h"
#include "jinja/error.h"
#include "jinja/value.h"

namespace tessera::jinja {

constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 20;

struct Program;

// Any number of threads may render one, each with its own Context.
class Template {
 public:
  explicit Template(std::string_view source);
  ~Template();

  // Writes to the context. Of two variables with one name, the last counts.
  void render(Context& context, std::span<const Entry> variables) const;

  bool has_generation_tags() const;
  std::span<const std::string_view> string_constants() const;

 private:
  std::unique_ptr<Program> program_;
};

}  // namespace tessera::jinja
