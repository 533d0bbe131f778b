#include "records/json/json_framing.h"

#include <algorithm>

#include "base/error.h"

namespace tessera {
namespace {

// A first record that is larger than this, and has a list of objects before any wanted field, is taken for a
// wrapper. Its end then shows the mistake.
constexpr std::size_t kMaxLookAhead = 8 << 20;

std::string_view after_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kJsonSpace), text.size()));
}

// "a" is also wanted for the field a.b.
bool is_wanted(std::string_view name, std::span<const std::string> fields) {
  return std::ranges::any_of(fields, [&](const std::string& field) {
    return field.starts_with(name) && (field.size() == name.size() || field[name.size()] == '.');
  });
}

void blank_out(std::span<char> text) {
  std::ranges::replace_if(
      text, [](char c) { return c != '\n'; }, ' ');
}

}  // namespace

bool starts_list_of_objects(std::string_view text) {
  text = after_space(text);
  return text.starts_with('[') && after_space(text.substr(1)).starts_with('{');
}

JsonOutline::JsonOutline(std::string_view text, std::span<const std::string> fields) {
  if (!after_space(text).starts_with('{')) return;
  const std::string_view inside = after_space(text).substr(1);
  is_indented = inside.substr(0, inside.size() - after_space(inside).size()).find('\n') != inside.npos;
  JsonScanner scanner;
  std::string_view name;
  for (std::size_t at = 0, last = 0; !has_field && (at = scanner.next(text, at)) != text.npos; last = at++) {
    if (!scanner.is_inside()) {
      is_closed = true;
      rest = after_space(text.substr(at + 1));
      return;
    }
    if (scanner.level() == 1 && text[at] == ':') {
      name = text.substr(last, at - last);
      name =
          name.substr(0, name.rfind('"')).substr(name.find('"') < name.rfind('"') ? name.find('"') + 1 : 0);
      has_field = is_wanted(name, fields);
    }
    if (scanner.level() == 2 && text[at] == '[' && starts_list_of_objects(text.substr(at)))
      lists.push_back({name, at});
  }
}

JsonFraming::Kind JsonFraming::decide(std::string_view text, bool ends_file) {
  // A long start is looked at again only when it has doubled, which keeps the time linear.
  constexpr std::size_t kLong = 64 << 10;
  const bool is_enough = ends_file || text.size() >= kMaxLookAhead;
  if (kind_ != Kind::unknown || (!is_enough && text.size() > kLong && text.size() < 2 * looked_at_))
    return kind_;
  looked_at_ = text.size();
  text = text.substr(0, kMaxLookAhead);

  if (const std::string_view start = after_space(text); !start.starts_with('{')) {
    const std::string_view inside = start.starts_with('[') ? after_space(start.substr(1)) : start;
    if (inside.empty() && !is_enough) return kind_;
    const bool is_list = start.starts_with('[') && (inside.starts_with('{') || inside.starts_with(']'));
    return kind_ = is_list ? Kind::list : Kind::lines;
  }
  const JsonOutline first(text, fields_);
  const bool is_record = first.has_field || !first.rest.empty() || (first.is_closed && first.lists.empty());
  if (!is_record && !is_enough) return kind_;
  if (is_record || first.lists.empty()) return kind_ = first.is_indented ? Kind::object : Kind::lines;
  if (first.lists.size() > 1 && !fields_.empty()) {
    fail(
        "the JSON object has no field \"{0}\", and lists of records in both \"{1}\" and \"{2}\"; take one "
        "out with "
        "`jq -c '.{1}[]'`, or name the text's field with {3}",
        fields_.front(), first.lists[0].name.substr(0, 60), first.lists[1].name.substr(0, 60),
        setting("field"));
  }
  is_wrapped_ = true;
  before_list_ = first.lists.front().start;
  return kind_ = Kind::list;
}

void JsonFraming::mark_records(std::span<char> text, bool ends_file) {
  const std::string_view view(text.data(), text.size());
  std::size_t at = std::min(before_list_, text.size());
  blank_out(text.first(at));
  before_list_ -= at;
  for (; !is_after_list_ && (at = scanner_.next(view, at)) < text.size(); ++at) {
    if (scanner_.level() != 1 || (text[at] != '[' && text[at] != ',' && text[at] != ']')) continue;
    is_after_list_ = is_wrapped_ && text[at] == ']';
    text[at] = kRecordEnd[0];
  }
  if (is_after_list_) {
    after_list_ += view.substr(at);
    blank_out(text.subspan(at));
  }
  if (ends_file && scanner_.is_inside()) fail("the JSON array is not closed; fetch or make the file again");
  if (is_wrapped_ && (ends_file || after_list_.size() > kMaxLookAhead)) check_rest_of_wrapper();
}

void JsonFraming::check_rest_of_wrapper() const {
  const std::string object = R"({"":0)" + after_list_;
  const JsonOutline wrapper(object, fields_);
  if (wrapper.is_closed && wrapper.rest.empty() && wrapper.lists.empty()) return;
  fail(
      "the JSON object around the list of records is not closed, or more data follows the list; take the "
      "records out with `jq -c '.NAME[]'`");
}

bool is_json_lines(std::string_view start) {
  return JsonFraming().decide(start, true) == JsonFraming::Kind::lines;
}

}  // namespace tessera
