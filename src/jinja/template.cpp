#include "jinja/template.h"

#include "base/utf8.h"
#include "jinja/evaluator.h"
#include "jinja/syntax.h"

namespace tessera::jinja {

Template::Template(std::string_view source) : program_(std::make_unique<Program>()) {
  if (source.size() > kMaxSourceBytes) past_limit(kMaxSourceBytes, "bytes in a template");
  if (const std::size_t at = utf8::find_invalid(source); at != source.npos) invalid("byte {}: not UTF-8", at);
  parse(source, *program_);
  resolve_names(*program_);
}

Template::~Template() = default;

void Template::render(Context& context, std::span<const Entry> variables) const {
  Evaluator(*program_, context, variables).run();
}

bool Template::has_generation_tags() const { return program_->has_generation_tags; }

std::span<const std::string_view> Template::string_constants() const { return program_->strings; }

}  // namespace tessera::jinja
