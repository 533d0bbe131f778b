#include "records/text/misreading.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "records/json/json_framing.h"
#include "streams/text_stream.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

// Many of its characters have a zero in the same half, as Latin text in UTF-16 does, and none is a control
// character, as some would be in a binary file. Returns the encoding.
std::string_view unmarked_utf16(std::string_view head) {
  std::size_t zeros[2] = {};
  for (std::size_t i = 0; i < head.size(); ++i) zeros[i % 2] += head[i] == '\0';
  const auto [few, many] = std::minmax(zeros[0], zeros[1]);
  if (many < 2 || 16 * many < head.size() || 8 * few > many) return "";
  const std::size_t high = zeros[0] > zeros[1] ? 0 : 1;
  for (std::size_t i = 0; i + 1 < head.size(); i += 2) {
    const auto low = static_cast<unsigned char>(head[i + 1 - high]);
    if (head[i + high] == '\0' && low < ' ' && (low < '\t' || low > '\r')) return "";
  }
  return high == 0 ? "UTF-16BE" : "UTF-16LE";
}

bool starts_token_file(std::string_view path, std::string_view text) {
  if (text.starts_with("\x93NUMPY") || text.starts_with("MMIDIDX")) return true;
  if (content_extension(path) == ".ids")
    return !trimmed(text, kJsonSpace).empty() &&
           text.substr(0, 4096).find_first_not_of("0123456789 \r\n") == text.npos;
  const auto is_control = [](unsigned char c) { return c < '\t'; };
  return content_extension(path) == ".bin" && std::ranges::any_of(text.substr(0, 4096), is_control);
}

// One object alone may as well be a program's settings, and one above other lines a text's heading.
bool starts_json_records(std::string_view text, bool is_all) {
  if (starts_list_of_objects(text))
    return trimmed(text.substr(text.find('{') + 1), kJsonSpace).starts_with('"');
  if (!text.starts_with("{\"")) return false;
  const std::vector<std::string> fields = {"text", "messages"};
  const JsonOutline first(text, {});
  const bool is_one_line = trimmed(text, kJsonSpace).find('\n') == text.npos;
  return first.rest.starts_with('{') ||
         (is_one_line && (is_all ? JsonOutline(text, fields).has_field : text.find("\":") != text.npos));
}

}  // namespace

std::optional<std::string> misreading(const CorpusFile& file, std::string_view text, bool is_all) {
  if (!file.may_be_odd && starts_token_file(file.path, text)) {
    return fmt::format(
        "this looks like a token file, not text; give it to `tessera decode`, or to `dump` or `eval` with "
        "{}, "
        "or read its bytes with {}",
        setting("ids"), setting("binary"));
  }
  const std::string_view head = text.substr(0, 256);
  if (const std::string_view encoding = head.find('\0') != head.npos ? unmarked_utf16(head) : "";
      !encoding.empty()) {
    return fmt::format(
        "this looks like UTF-16 with no byte-order mark; convert it with `iconv -f {} -t UTF-8`, or read "
        "its bytes with {}",
        encoding, setting("binary"));
  }
  if (file.may_be_odd) return std::nullopt;
  if (file.layout == Layout::lines && is_all && text.find('\n') == text.size() - 1 &&
      std::ranges::count(text, '\r') > 2) {
    return fmt::format(
        "its lines end with CR, and only the last with LF; say which counts, with {} or $'\\n'",
        setting("separator", "$'\\r'"));
  }
  if (file.layout != Layout::whole) return std::nullopt;
  const bool is_csv = has_csv_name(file.path);
  if (!is_csv && !starts_json_records(text, is_all)) return std::nullopt;
  return fmt::format("this looks like {}; read it so with {}, or as plain text with {}",
                     is_csv ? "a table" : "JSON records", setting(is_csv ? "csv" : "jsonl"),
                     setting("binary"));
}

void refuse_misread_folder(std::span<const CorpusFile> files) {
  constexpr std::size_t kMaxSamples = 9;
  constexpr std::size_t kHeadBytes = 64 << 10;
  const std::size_t samples = std::min(files.size(), kMaxSamples);
  std::vector<std::string> found;
  for (std::size_t i = 0; i < samples; ++i) {
    CorpusFile file = files[(2 * i + 1) * files.size() / (2 * samples)];
    file.may_be_odd = false;
    try {
      const TextStream text =
          open_text(std::make_unique<FileStream>(std::make_shared<InputFile>(file.path), ReadWatchers()));
      const std::string_view head = text.bytes->peek(kHeadBytes);
      if (const auto cause = misreading(file, head, head.size() < kHeadBytes))
        found.push_back(file.name + ": " + *cause);
    } catch (const Error&) {
      continue;  // it is reported in its turn, when the file is read
    }
  }
  if (2 * found.size() > samples) fail("{}", found.front());
}

}  // namespace tessera
