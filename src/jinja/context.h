// What one rendering works with: its memory, its budget, and the text that it is writing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "jinja/arena.h"
#include "jinja/error.h"
#include "jinja/value.h"

namespace tessera::jinja {

struct Limits {
  // A step is one operation of the template, one item of a list, or 16 bytes of a string.
  std::uint64_t steps = 200'000'000;
  // For the output, and again for all other strings and lists together. It must be below 4 GiB.
  std::size_t bytes = std::size_t{128} << 20;
};

// Of blocks, expressions, macros and values inside each other, all together.
constexpr std::uint32_t kMaxDepth = 1000;

// New strings are written at the end of the output and then taken off it, so one piece of code keeps their
// spans, and an expression whose value is only printed needs no copy.
class Context {
 public:
  struct Mark {
    std::uint32_t bytes;
    std::uint32_t spans;
  };

  // Counts towards kMaxDepth while it lives.
  class Nested {
   public:
    explicit Nested(Context& context, std::uint32_t levels = 1) : context_(context), levels_(levels) {
      if (context.depth_ + levels > kMaxDepth) past_limit(kMaxDepth, "levels of nesting");
      context.depth_ += levels;
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { context_.depth_ -= levels_; }

   private:
    Context& context_;
    std::uint32_t levels_;
  };

  Arena arena;
  std::tm now{};  // for strftime_now
  bool asked_for_time = false;

  // Ends the life of all values and text.
  void reset(const Limits& limits);

  void spend(std::uint64_t steps) {
    if (steps > steps_left_) past_limit(limits_.steps, "steps");
    steps_left_ -= steps;
  }
  std::uint64_t steps_spent() const { return limits_.steps - steps_left_; }
  void spend_on(std::string_view text) { spend(text.size() / 16); }

  PaddedText text() const { return bytes_; }
  std::span<const Span> spans() const { return {spans_.data(), spans_.size()}; }
  Mark mark() const {
    return {static_cast<std::uint32_t>(bytes_.size()), static_cast<std::uint32_t>(spans_.size())};
  }

  void write(std::string_view text) {
    if (bytes_.size() + text.size() > limits_.bytes) past_limit(limits_.bytes, "bytes of text");
    bytes_.append(text);
  }

  void write(Value string) {
    if (string.has_spans()) return write(string, string.text());
    const Mark start = mark();
    write(string.text());
    if (string.origin() != kTemplate) note(start.bytes, string.origin(), Span::Kind::copy);
  }

  // `part` lies inside the string's text.
  void write(Value string, std::string_view part);

  // Calls convert(part) for each stretch of the string that has one origin, and gives what it writes the
  // same.
  template <class Convert>
  void write_converted(Value string, Convert convert) {
    const std::string_view text = string.text();
    const auto stretch = [&](std::size_t begin, std::size_t end, Origin origin) {
      const Mark start = mark();
      convert(text.substr(begin, end - begin));
      if (origin != kTemplate) note(start.bytes, origin, Span::Kind::copy);
    };
    spend(text.size() / 4);
    std::size_t at = 0;
    for (const Span& span : string.has_spans() ? string.spans() : std::span<const Span>()) {
      if (span.kind != Span::Kind::copy) continue;
      stretch(at, span.begin, kTemplate);
      stretch(span.begin, at = span.end, span.origin);
    }
    stretch(at, text.size(), string.origin());
  }

  // Adds a span for what has been written from byte `begin` on, if anything.
  void note(std::uint32_t begin, Origin origin, Span::Kind kind) {
    if (begin != bytes_.size()) add({begin, mark().bytes, origin, kind});
  }

  // Removes what has been written since `start`. take() returns it as a string.
  Value take(Mark start);
  void drop(Mark start) {
    bytes_.resize(start.bytes);
    spans_.resize(start.spans);
  }

  // The string of `part`, which lies inside this one's text.
  Value substring(Value string, std::string_view part) {
    if (!string.has_spans()) return Value::string(part, string.origin()).as_markup(string.is_markup());
    if (part.size() == string.size()) return string;
    const Mark start = mark();
    write(string, part);
    return take(start).as_markup(string.is_markup());
  }

 private:
  void add(Span span) {
    if (spans_.size() >= limits_.bytes / sizeof(Span)) past_limit(limits_.bytes, "bytes of memory");
    spans_.push_back(span);
  }

  Buffer<char> bytes_;
  Buffer<Span> spans_;
  Limits limits_;
  std::uint64_t steps_left_ = limits_.steps;
  std::uint32_t depth_ = 0;
};

}  // namespace tessera::jinja
