#include "jinja/context.h"

#include <algorithm>

namespace tessera::jinja {

void Context::reset(const Limits& limits) {
  limits_ = limits;
  steps_left_ = limits.steps;
  arena.clear(limits.bytes);
  drop({0, 0});
}

void Context::write(Value string, std::string_view part) {
  if (!string.has_spans()) return write(Value::string(part, string.origin()));
  const auto begin = static_cast<std::uint32_t>(part.data() - string.text().data());
  const auto end = static_cast<std::uint32_t>(begin + part.size());
  const std::uint32_t shift = mark().bytes - begin;
  write(part);
  spend(string.spans().size());
  for (const Span& span : string.spans()) {
    const std::uint32_t first = std::max(span.begin, begin);
    const std::uint32_t last = std::min(span.end, end);
    if (first < last) add({first + shift, last + shift, span.origin, span.kind});
  }
}

Value Context::take(Mark start) {
  const std::string_view written = text().substr(start.bytes);
  const std::span<const Span> known = spans().subspan(start.spans);
  drop(start);
  if (known.empty()) return Value::string(arena.copy(written));
  if (known.size() == 1 && known[0].kind == Span::Kind::copy &&
      known[0].end - known[0].begin == written.size())
    return Value::string(arena.copy(written), known[0].origin);

  const auto count = static_cast<std::uint32_t>(known.size());
  char* at = arena.allocate<char>(known.size_bytes() + sizeof count + written.size()).data();
  for (const Span& span : known) {
    new (at) Span{span.begin - start.bytes, span.end - start.bytes, span.origin, span.kind};
    at += sizeof(Span);
  }
  std::memcpy(at, &count, sizeof count);
  at += sizeof count;
  std::memcpy(at, written.data(), written.size());
  return Value::string_with_spans({at, written.size()});
}

}  // namespace tessera::jinja
