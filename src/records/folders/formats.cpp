#include "records/folders/formats.h"

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "records/json/json_framing.h"
#include "records/json/json_record.h"
#include "streams/text_stream.h"
#include "streams/unpack.h"
#include "tables/table.h"

namespace tessera {
namespace {

bool is_table(const FolderFile& file) {
  return file.format == FileFormat::parquet || file.format == FileFormat::arrow;
}

bool has_plain_json_name(const FolderFile& file) { return content_extension(file.path) == ".json"; }

std::size_t count_of(const FolderFiles& files, FileFormat format) {
  return std::ranges::count(files, format, &FolderFile::format);
}

// Without a piece's number or a packing that is not read. Such a file is still a part of the data, so that it
// is read or refused, and not passed over.
std::string_view without_wrapping(std::string_view path) {
  const std::string extension = content_extension(path);
  const bool is_number =
      extension.size() > 1 && extension.find_first_not_of("0123456789", 1) == extension.npos;
  constexpr std::string_view kPackings[] = {".xz", ".bz2", ".lz4", ".zip", ".7z", ".tar", ".snappy"};
  if (!is_number && std::ranges::count(kPackings, extension) == 0) return path;
  if (has_compressed_name(path)) path = path.substr(0, path.rfind('.'));
  return path.substr(0, path.rfind('.'));
}

std::string_view stem_of(std::string_view path) {
  if (has_compressed_name(path)) path = path.substr(0, path.rfind('.'));
  return path.substr(0, path.size() - content_extension(path).size());
}

}  // namespace

struct FormatFinder::JsonHead {
  enum class Shape : std::uint8_t { unknown, indented_object, object, lines, list, wrapped_list };
  Shape shape = Shape::unknown;
  bool has_field = false;  // the first record
  bool has_text = false;   // of an object on one line

  bool holds_records() const { return has_field || shape >= Shape::lines; }
  bool holds_settings() const { return !holds_records() && shape != Shape::unknown; }
};

FormatFinder::FormatFinder(std::string prefix, Sought sought, std::string_view field)
    : prefix_(std::move(prefix)), sought_(sought), fields_{std::string(field), "messages",    "conversations",
                                                           "completion",       "instruction", "continuation",
                                                           "choices",          "input_ids"} {
  if (sought == Sought::ids) fields_.emplace_back("ids");
}

FileFormat FormatFinder::format_by_name(const FolderFile& file) const {
  const std::string_view name = without_wrapping(file.name());
  const std::string extension = content_extension(name);
  if (extension.empty())
    return name == file.name() && is_table_file(prefix_ + file.path) ? FileFormat::parquet : FileFormat::text;
  if (has_json_name(name)) return FileFormat::json;
  if (has_csv_name(name)) return FileFormat::csv;
  if (has_table_name(name))
    return extension.starts_with(".arrow") || extension == ".feather" ? FileFormat::arrow
                                                                      : FileFormat::parquet;
  const bool has_ids =
      extension == ".bin" || extension == ".idx" || extension == ".npy" || extension == ".ids";
  return has_ids && sought_ == Sought::ids ? FileFormat::ids : FileFormat::text;
}

FormatFinder::JsonHead FormatFinder::json_head(const FolderFile& file) const {
  using Shape = JsonHead::Shape;
  constexpr std::size_t kHeadBytes = 64 << 10;
  TextStream stream;
  std::string_view text;
  try {
    stream = open_text(
        std::make_unique<FileStream>(std::make_shared<InputFile>(prefix_ + file.path), ReadWatchers()));
    text = stream.bytes->peek(kHeadBytes);
  } catch (const Error&) {
    return {};  // whoever reads it will say what is wrong
  }
  const auto first_has_field = [&](std::size_t list) {
    return JsonOutline(text.substr(list + 1), fields_).has_field;
  };
  if (starts_list_of_objects(text)) return {Shape::list, first_has_field(text.find('['))};
  const JsonOutline outline(text, {});
  const bool has_field = JsonOutline(text, fields_).has_field;
  if (outline.rest.starts_with('{')) return {outline.is_indented ? Shape::unknown : Shape::lines, has_field};
  if (!has_field && std::ranges::any_of(outline.lists, first_has_field, &JsonOutline::List::start))
    return {Shape::wrapped_list, true};
  if (outline.is_indented && (outline.is_closed || has_field)) return {Shape::indented_object, has_field};
  if (!outline.is_closed) return {Shape::unknown, has_field};
  try {
    const JsonValue::Type type = JsonRecordParser().find(PaddedText::assume(text), fields_).front().type;
    return {Shape::object, has_field, type == JsonValue::Type::string};
  } catch (const BadRecord&) {
    return {Shape::object, has_field};
  }
}

bool FormatFinder::are_dataset(const FolderFiles& files) const {
  if (std::ranges::any_of(files, is_table)) return true;
  const std::size_t named = count_of(files, FileFormat::json);
  if (2 * named <= files.size()) return false;
  // Where there is next to nothing but JSON, it is data whatever its fields are called.
  if (10 * named >= 9 * files.size()) return true;
  const std::size_t with_records = std::ranges::count_if(files, [&](const FolderFile& file) {
    return file.format == FileFormat::json && (!has_plain_json_name(file) || json_head(file).holds_records());
  });
  return 2 * with_records > files.size();
}

bool FormatFinder::wraps_list(const FolderFile& file) const {
  const JsonHead head = json_head(file);
  return head.shape == JsonHead::Shape::wrapped_list || !head.has_field;
}

// Beside files of many records, an object without the field is a summary or the like. Beside tables or token
// files, so is whatever is not plainly data.
void FormatFinder::remove_json_settings(FolderFiles& files) const {
  constexpr std::ptrdiff_t kMaxOpened = 256;
  if (std::ranges::count_if(files, has_plain_json_name) > kMaxOpened) return;
  const bool has_binary = std::ranges::any_of(files, is_table) || count_of(files, FileFormat::ids) != 0;
  bool has_many = count_of(files, FileFormat::csv) != 0;
  std::set<std::string> settings;
  for (const FolderFile& file : files) {
    if (file.format != FileFormat::json) continue;
    const JsonHead head = has_plain_json_name(file) ? json_head(file) : JsonHead{JsonHead::Shape::lines};
    has_many |= head.shape >= JsonHead::Shape::lines;
    if (has_binary ? !head.has_field && head.shape != JsonHead::Shape::lines : head.holds_settings())
      settings.insert(file.path);
  }
  if (has_binary || has_many)
    std::erase_if(files, [&](const auto& file) { return settings.contains(file.path); });
}

FolderFiles FormatFinder::data_among(FolderFiles files) const {
  remove_json_settings(files);
  const auto keep_if_any = [&](auto is_wanted) {
    if (std::ranges::any_of(files, is_wanted)) std::erase_if(files, std::not_fn(is_wanted));
  };
  if ((sought_ == Sought::json || sought_ == Sought::records) &&
      count_of(files, FileFormat::text) != files.size()) {
    for (FolderFile& file : files) {
      if (file.format != FileFormat::text) continue;
      const JsonHead head = json_head(file);
      if (head.has_field || (sought_ == Sought::json && head.holds_records())) file.format = FileFormat::json;
    }
  }
  keep_if_any([](const FolderFile& file) { return file.format != FileFormat::text; });
  if (sought_ == Sought::json || sought_ == Sought::csv) {
    const FileFormat format = sought_ == Sought::json ? FileFormat::json : FileFormat::csv;
    keep_if_any([&](const FolderFile& file) { return file.format == format; });
  } else if (sought_ != Sought::records && 2 * count_of(files, FileFormat::csv) <= files.size()) {
    // Unasked for, CSV is data only where it is the most of it, or is named as the data is.
    std::set<std::string> stems;
    for (const FolderFile& file : files) {
      if (file.format != FileFormat::csv) stems.emplace(stem_of(file.path));
    }
    keep_if_any([&](const FolderFile& file) { return stems.contains(std::string(stem_of(file.path))); });
  }
  return files;
}

// A list of objects without the field is a mistake among a few files, and a fixture or an index among many.
void FormatFinder::mark_text(FolderFiles& files) const {
  const bool is_json_rare = 10 * count_of(files, FileFormat::json) <= files.size();
  for (FolderFile& file : files) {
    bool holds_records = file.format == FileFormat::json && has_json_name(file.path);
    if (holds_records && has_plain_json_name(file)) {
      const JsonHead head = json_head(file);
      using Shape = JsonHead::Shape;
      const bool starts_with_record =
          head.has_field && (head.shape == Shape::list || head.shape == Shape::unknown);
      holds_records = head.has_text || starts_with_record || head.shape == Shape::lines ||
                      (head.shape >= Shape::list && !is_json_rare);
    }
    if (!holds_records) file.format = FileFormat::text;
  }
}

void refuse_mixed_formats(const std::string& prefix, const FolderFiles& files) {
  std::map<std::string_view, const FolderFile*> by_stem;
  for (const FolderFile& file : files) {
    if (file.format == FileFormat::text || file.path.ends_with(".idx")) continue;
    const bool is_piece = without_wrapping(file.path) != file.path;
    const FolderFile* other =
        by_stem.try_emplace(is_piece ? std::string_view(file.path) : stem_of(file.path), &file).first->second;
    if (other == &file && file.format == files.front().format) continue;
    if (other == &file) other = &files.front();
    fail("{}: {} and {} are in two formats, and may hold the same rows; choose files, as with {}", prefix,
         other->path, file.path,
         setting("glob", fmt::format("'*{}'", other->path.substr(stem_of(other->path).size()))));
  }
}

bool is_table_file(const std::string& path) {
  if (has_table_name(path)) return true;
  const auto file = std::make_shared<InputFile>(path);
  if (!file->size()) return false;
  FileStream stream(file, {});
  return starts_table(stream);
}

}  // namespace tessera
