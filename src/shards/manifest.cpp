#include "shards/manifest.h"

#include <charconv>
#include <filesystem>

#include "base/input_file.h"
#include "base/json.h"
#include "base/output_path.h"

namespace tessera::shards {
namespace {

namespace fs = std::filesystem;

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

Manifest::File file_from(const Json& json, const fs::path& folder) {
  const auto& name = json.at("name").get_ref<const std::string&>();
  require_sound(!name.empty() && name.find('/') == std::string::npos);
  return {folder / name, count_from(json.at("bytes")), hash_from(json.at("hash")),
          json.at("ends_within_document").get<bool>()};
}

nlohmann::ordered_json json_of(const Manifest::File& file) {
  return {{"name", fs::path(file.path).filename().native()},
          {"bytes", file.bytes},
          {"hash", to_hex(file.hash)},
          {"ends_within_document", file.ends_within_document}};
}

// Of the fields as compact JSON with sorted keys, so that a manifest may be indented anew or get CRLF.
std::uint64_t checksum_of(Json fields) {
  fields.erase("checksum");
  return stable_hash(fields.dump());
}

Manifest manifest_from(const Json& json, const fs::path& folder) {
  const std::uint64_t version = count_from(json.at("version"));
  if (version == 0 || version > Manifest::kVersion) {
    fail("the manifest has format version {}, and we read 1 to {}; merge with the release that wrote it",
         version, Manifest::kVersion);
  }
  require_sound(version == 1 ? !json.contains("checksum")
                             : hash_from(json.at("checksum")) == checksum_of(json));
  const Json& print = json.at("fingerprint");
  Manifest manifest{
      .version = version,
      .label = {"encode",
                {hash_from(print.at("options")), hash_from(print.at("inputs")), hash_from(print.at("times"))},
                {.rows = {count_from(json.at("shard")), count_from(json.at("shards"))}}},
      .format = json.at("format").get<std::string>(),
      .dtype = json.at("dtype").get<std::string>(),
      .offsets = json.at("offsets").get<bool>(),
      .tokens = count_from(json.at("tokens")),
      .documents = count_from(json.at("documents")),
      .bytes = count_from(json.at("bytes"))};
  if (const Json& limit = json.at("file_tokens"); !limit.is_null()) manifest.file_tokens = count_from(limit);
  for (const Json& file : json.at("files")) manifest.files.push_back(file_from(file, folder));
  if (json.contains("per_document")) manifest.rows = file_from(json.at("per_document"), folder);
  require_sound(manifest.label.cell.is_valid() && !manifest.files.empty() && manifest.file_tokens != 0U);
  return manifest;
}

// Version 1 only sampled its files.
std::uint64_t hash_of_file(const std::string& path, std::uint64_t version) {
  if (version == 1) return sampled_hash(path);
  InputFile file(path);
  FileHash hash;
  std::string block(256 << 10, '\0');
  while (const std::size_t count = file.read_some(block)) hash.append({block.data(), count});
  return hash.value();
}

}  // namespace

std::string format_manifest(const Manifest& manifest) {
  const Fingerprint& print = manifest.label.fingerprint;
  auto files = nlohmann::ordered_json::array();
  for (const Manifest::File& file : manifest.files) files.push_back(json_of(file));
  nlohmann::ordered_json json = {{"version", Manifest::kVersion},
                                 {"fingerprint",
                                  {{"options", to_hex(print.options)},
                                   {"inputs", to_hex(print.inputs)},
                                   {"times", to_hex(print.times)}}},
                                 {"shard", manifest.label.cell.rows.index},
                                 {"shards", manifest.label.cell.rows.count},
                                 {"format", manifest.format},
                                 {"dtype", manifest.dtype},
                                 {"offsets", manifest.offsets},
                                 {"file_tokens", manifest.file_tokens ? Json(*manifest.file_tokens) : Json()},
                                 {"tokens", manifest.tokens},
                                 {"documents", manifest.documents},
                                 {"bytes", manifest.bytes},
                                 {"files", files}};
  if (manifest.rows) json["per_document"] = json_of(*manifest.rows);
  try {
    json["checksum"] = to_hex(checksum_of(json));
    return json.dump(2) + '\n';
  } catch (const Json::type_error&) {
    fail("{}: a manifest holds only names in UTF-8; choose another", manifest.files.front().path);
  }
}

Manifest parse_manifest(const std::string& path, std::string_view text) {
  return with_place(path, [&] {
    try {
      return manifest_from(parse_json(text), fs::path(path).parent_path());
    } catch (const Json::exception&) {
      fail("the manifest is truncated or damaged; copy it again, or run its shard again");
    }
  });
}

Manifest read_manifest(const std::string& path) { return parse_manifest(path, MappedFile(path).bytes()); }

void check_files(const Manifest& manifest) {
  const std::string advice = fmt::format("copy it again, or run {} again", manifest.label.cell.flags());
  std::vector<Manifest::File> files = manifest.files;
  if (manifest.rows) files.push_back(*manifest.rows);
  for (const Manifest::File& listed : files) {
    if (std::error_code absent; !fs::is_regular_file(listed.path, absent)) {
      fail("{}: missing, though its manifest lists it; {}", listed.path, advice);
    }
    const std::uint64_t size = InputFile(listed.path).size().value_or(0);
    if (size < listed.bytes)
      fail("{}: truncated, with {} of its {} bytes; {}", listed.path, size, listed.bytes, advice);
    if (hash_of_file(listed.path, manifest.version) != listed.hash) {
      fail("{}: changed since its manifest was written; {}", listed.path, advice);
    }
  }
}

std::optional<std::string> find_manifest(const std::string& path) {
  if (path.ends_with(kManifestEnding)) return path;
  const std::string extension = fs::path(path).extension();
  const std::string stem = path.substr(0, path.size() - extension.size());
  std::vector<std::string> outputs = {path, without_file_number(stem) + extension};
  if (extension == ".bin" || extension == ".idx" || extension == kRowsEnding)
    outputs.insert(outputs.end(), {stem, without_file_number(stem)});
  for (std::string& output : outputs) {
    if (std::error_code absent; fs::exists(output.append(kManifestEnding), absent)) return output;
  }
  return std::nullopt;
}

bool has_finished_manifest(const std::string& output, const PartLabel& wanted, Log& log) {
  try {
    const Manifest manifest = read_manifest(manifest_path(output));
    if (!is_up_to_date(manifest.label, wanted)) return false;
    check_files(manifest);
    log.info("{}: already done", output);
    return true;
  } catch (const Error& error) {
    log.debug("{}", error.what());
    return false;
  }
}

}  // namespace tessera::shards
