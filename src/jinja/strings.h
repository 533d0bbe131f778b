// What Python does with strings, on UTF-8. Results keep the origins of their parts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "jinja/context.h"
#include "jinja/value.h"

namespace tessera::jinja {

std::size_t count_characters(std::string_view text);
// The text's size if it has no such character.
std::size_t offset_of_character(std::string_view text, std::size_t index);

// As std::string_view's find and rfind.
std::size_t find_text(Context& context, std::string_view text, std::string_view wanted);
std::size_t find_last_text(Context& context, std::string_view text, std::string_view wanted);

enum class Side : std::uint8_t { left, right, both };

// `characters` and `separator` stand for whitespace if they are not given. A negative count has no limit.
Value strip(Context& context, Value string, Value characters, Side side);
std::span<Value> split(Context& context, Value string, Value separator, std::int64_t count, Side from);
std::span<Value> split_lines(Context& context, Value string, bool keep_ends);
Value replace(Context& context, Value string, Value old_part, Value new_part, std::int64_t count);

// Python's title() starts a word after any character without case, and Jinja's filter after spaces, hyphens
// and opening brackets.
enum class Case : std::uint8_t { lower, upper, capitalized, python_title, jinja_title };
Value change_case(Context& context, Value string, Case wanted);

}  // namespace tessera::jinja
