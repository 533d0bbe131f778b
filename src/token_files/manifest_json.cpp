// Manifests as JSON, in every version.
#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/json.h"
#include "base/output_path.h"
#include "records/text/clean_text.h"
#include "token_files/manifest.h"

namespace tessera {
namespace {

using shards::require_sound;
using Folder = std::filesystem::path;

constexpr std::string_view kBordersNames[] = {"none", "eos", "bos", "lengths"};

// JSON's readers round numbers of 64 bits.
std::string to_hex(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

std::uint64_t hash_from(const Json& json) {
  const auto& text = json.get_ref<const std::string&>();
  std::uint64_t hash = 0;
  std::from_chars(text.data(), text.data() + text.size(), hash, 16);
  require_sound(to_hex(hash) == text);
  return hash;
}

std::uint64_t count_from(const Json& json) {
  require_sound(json.is_number_unsigned());
  return json.get<std::uint64_t>();
}

template <class Read>
auto optional_from(const Json& json, Read read) {
  return json.is_null() ? std::nullopt : std::optional(read(json));
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class Enum>
Enum enum_from(const Json& json, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, json.get_ref<const std::string&>());
  require_sound(found != names.end());
  return static_cast<Enum>(found - names.begin());
}

// A path need not be UTF-8, and is then a list of its bytes.
Json text_json(const std::string& text) {
  return is_utf8(text) ? Json(text) : Json(std::vector<std::uint8_t>(text.begin(), text.end()));
}

std::string text_from(const Json& json) {
  if (!json.is_array()) return json.is_null() ? "" : json.get<std::string>();
  const auto bytes = json.get<std::vector<std::uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

constexpr std::pair<const char*, std::string TokenizerOptions::*> kTokenizerTexts[] = {
    {"pattern", &TokenizerOptions::pattern},
    {"dict", &TokenizerOptions::dict},
    {"labels", &TokenizerOptions::labels},
    {"split", &TokenizerOptions::split}};
constexpr std::pair<const char*, bool TokenizerOptions::*> kTokenizerFlags[] = {
    {"two_stage", &TokenizerOptions::two_stage},
    {"lowercase", &TokenizerOptions::lowercase},
    {"skip_two_stage", &TokenizerOptions::skip_two_stage}};

Json origin_json(const TokenOrigin& origin) {
  Json json = {{"version", Manifest::kVersion},
               {"tokenizer", origin.fingerprint ? text_json(origin.tokenizer.name) : Json()},
               {"vocabulary_fingerprint", origin.fingerprint ? Json(to_hex(*origin.fingerprint)) : Json()},
               {"vocabulary_size", origin.vocabulary_size},
               {"bos_id", or_null(origin.bos_eos.bos)},
               {"eos_id", or_null(origin.bos_eos.eos)}};
  for (const auto& [name, member] : kTokenizerTexts) {
    if (!(origin.tokenizer.*member).empty())
      json["tokenizer_options"][name] = text_json(origin.tokenizer.*member);
  }
  for (const auto& [name, member] : kTokenizerFlags) {
    if (origin.tokenizer.*member) json["tokenizer_options"][name] = true;
  }
  for (const std::string& token : origin.tokenizer.special)
    json["tokenizer_options"]["special"].push_back(text_json(token));
  return json;
}

// Versions 1 and 2 have none of these fields.
TokenOrigin origin_from(const Json& json) {
  const auto id_from = [](const Json& id) {
    require_sound(count_from(id) <= INT32_MAX);
    return id.get<TokenId>();
  };
  TokenOrigin origin{.tokenizer = {.name = text_from(field(json, "tokenizer"))},
                     .fingerprint = optional_from(field(json, "vocabulary_fingerprint"), hash_from),
                     .vocabulary_size = optional_from(field(json, "vocabulary_size"), count_from).value_or(0),
                     .bos_eos = {optional_from(field(json, "bos_id"), id_from),
                                 optional_from(field(json, "eos_id"), id_from)}};
  const Json& options = field(json, "tokenizer_options");
  for (const auto& [name, member] : kTokenizerTexts)
    origin.tokenizer.*member = text_from(field(options, name));
  for (const auto& [name, member] : kTokenizerFlags) origin.tokenizer.*member = flag(options, name);
  for (const Json& token : field(options, "special")) origin.tokenizer.special.push_back(text_from(token));
  return origin;
}

std::uint64_t version_from(const Json& json) {
  const std::uint64_t version = count_from(json.at("version"));
  if (version == 0 || version > Manifest::kVersion) {
    fail("the manifest has format version {}, and we read 1 to {}; use the release that wrote it", version,
         Manifest::kVersion);
  }
  return version;
}

Json listed_json(const ListedFile& file, const Folder& folder) {
  // Only a mask can lie elsewhere. The file's own name is kept, though it may be a link.
  const Folder path = std::filesystem::absolute(file.path);
  const Folder relative = std::filesystem::relative(path.parent_path(), folder) / path.filename();
  Json json = {{"name", text_json(relative.lexically_normal())}, {"bytes", file.bytes}};
  if (file.sample) json["sample"] = to_hex(*file.sample);
  if (file.hash) json["hash"] = to_hex(*file.hash);
  return json;
}

ListedFile listed_from(const Json& json, const Folder& folder, bool may_lie_elsewhere = false) {
  const std::string name = text_from(json.at("name"));
  require_sound(!name.empty() && (may_lie_elsewhere || name.find('/') == std::string::npos));
  return {folder / name, count_from(json.at("bytes")), optional_from(field(json, "sample"), hash_from),
          optional_from(field(json, "hash"), hash_from)};
}

// An index is listed after its ids, as a file of its own.
Json files_json(const Manifest& manifest, const Folder& folder) {
  Json files = Json::array();
  for (const Manifest::File& file : manifest.files) {
    Json json = listed_json(file, folder);
    json["ends_within_document"] = file.ends_within_document;
    if (file.mask) json["mask"] = listed_json(*file.mask, folder);
    if (manifest.borders == Borders::lengths) json["lengths"] = file.lengths;
    for (const Landmark& mark : file.landmarks)
      json["landmarks"].push_back(fmt::format("{} {} {}", mark.document, mark.begin, mark.end));
    files.push_back(std::move(json));
    if (file.index) files.push_back(listed_json(*file.index, folder));
  }
  return files;
}

Landmark landmark_from(const Json& json) {
  const auto& text = json.get_ref<const std::string&>();
  Landmark mark{};
  const char* at = text.data();
  for (std::uint64_t* number : {&mark.document, &mark.begin, &mark.end})
    at = std::from_chars(at + (*at == ' '), text.data() + text.size(), *number).ptr;
  require_sound(*at == '\0' && mark.document <= mark.begin && mark.begin < mark.end);
  return mark;
}

std::vector<Manifest::File> files_from(const Json& list, TokenFormat format, const Folder& folder) {
  std::vector<Manifest::File> files;
  for (const Json& json : list) {
    if (format == TokenFormat::megatron && !files.empty() && !files.back().index) {
      files.back().index = listed_from(json, folder);
      continue;
    }
    files.push_back({listed_from(json, folder), flag(json, "ends_within_document")});
    if (json.contains("mask")) files.back().mask = listed_from(json.at("mask"), folder, true);
    files.back().lengths = text_from(field(json, "lengths"));
    for (const Json& mark : field(json, "landmarks")) files.back().landmarks.push_back(landmark_from(mark));
  }
  require_sound(!files.empty() && files.back().index.has_value() == (format == TokenFormat::megatron));
  return files;
}

// Of the fields as compact JSON with sorted keys, so that a manifest may be indented anew or get CRLF.
std::uint64_t checksum_of(Json fields) {
  fields.erase("checksum");
  return stable_hash(fields.dump());
}

void read_part(const Json& json, const Folder& folder, Manifest& part) {
  const Json& print = json.at("fingerprint");
  part.label = {"encode",
                {hash_from(print.at("options")), hash_from(print.at("inputs")), hash_from(print.at("times"))},
                {.rows = {count_from(json.at("shard")), count_from(json.at("shards"))}}};
  require_sound(part.label->cell.is_valid());
  part.bytes = count_from(json.at("bytes"));
  part.trained_tokens = optional_from(field(json, "trained_tokens"), count_from);
  if (json.contains("per_document")) part.rows = listed_from(json.at("per_document"), folder);
}

Manifest manifest_from(const Json& json, const Folder& folder) {
  const std::uint64_t version = version_from(json);
  require_sound(version == 1 ? !json.contains("checksum")
                             : hash_from(json.at("checksum")) == checksum_of(json));
  Manifest manifest{
      .format = enum_from<TokenFormat>(json.at("format"), kTokenFormatNames),
      .dtype = enum_from<TokenDtype>(json.at("dtype"), kTokenDtypeNames),
      .origin = origin_from(json),
      .borders = version < 3 ? Borders::none : enum_from<Borders>(json.at("borders"), kBordersNames),
      .has_labels = flag(json, "labels"),
      .offsets = json.at("offsets").get<bool>(),
      .file_tokens = optional_from(json.at("file_tokens"), count_from),
      .row_length = optional_from(field(json, "row_length"), count_from),
      .tokens = count_from(json.at("tokens")),
      .documents = count_from(json.at("documents")),
      .version = version};
  manifest.files = files_from(json.at("files"), manifest.format, folder);
  if (version < 3 || json.contains("shard")) read_part(json, folder, manifest);
  const BosEos& markers = manifest.origin.bos_eos;
  require_sound(manifest.file_tokens != 0U && (manifest.borders != Borders::eos || markers.eos) &&
                (manifest.borders != Borders::bos || markers.bos));
  return manifest;
}

}  // namespace

std::string format_origin(const TokenOrigin& origin) { return origin_json(origin).dump(); }

TokenOrigin parse_origin(std::string_view text) {
  try {
    const Json json = parse_json(text);
    version_from(json);
    return origin_from(json);
  } catch (const Json::exception&) {
    fail("the note of its tokenizer is damaged; fetch or make the file again");
  }
}

std::string format_manifest(const std::string& path, const Manifest& manifest) {
  const Folder folder = std::filesystem::absolute(path).parent_path();
  Json json = origin_json(manifest.origin);
  json.update({{"format", name_of(manifest.format)},
               {"dtype", name_of(manifest.dtype)},
               {"borders", kBordersNames[static_cast<int>(manifest.borders)]},
               {"labels", manifest.has_labels},
               {"offsets", manifest.offsets},
               {"file_tokens", or_null(manifest.file_tokens)},
               {"row_length", or_null(manifest.row_length)},
               {"tokens", manifest.tokens},
               {"documents", manifest.documents},
               {"files", files_json(manifest, folder)}});
  if (const std::optional<shards::PartLabel>& label = manifest.label) {
    json["fingerprint"] = {{"options", to_hex(label->fingerprint.options)},
                           {"inputs", to_hex(label->fingerprint.inputs)},
                           {"times", to_hex(label->fingerprint.times)}};
    json["shard"] = label->cell.rows.index;
    json["shards"] = label->cell.rows.count;
    json["bytes"] = manifest.bytes;
    if (manifest.trained_tokens) json["trained_tokens"] = *manifest.trained_tokens;
    if (manifest.rows) json["per_document"] = listed_json(*manifest.rows, folder);
  }
  json["checksum"] = to_hex(checksum_of(json));
  return json.dump(2) + '\n';
}

Manifest parse_manifest(const std::string& path, std::string_view text) {
  return with_place(path, [&] {
    const Json json = Json::accept(text) ? parse_json(text) : Json();
    try {
      Manifest manifest = manifest_from(json, Folder(path).parent_path());
      manifest.path = path;
      return manifest;
    } catch (const Json::exception&) {
      fail("the manifest is truncated or damaged; copy it again, or make its files again");
    }
  });
}

}  // namespace tessera
