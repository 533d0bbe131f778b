#include "token_files/manifest.h"

#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "base/output_path.h"

namespace tessera {
namespace {

// Version 1 only sampled its files.
std::uint64_t hash_of_file(const std::string& path, std::uint64_t version) {
  return version == 1 ? shards::sampled_hash(path) : shards::whole_hash(path);
}

}  // namespace

std::vector<ListedFile> Manifest::all_files() const {
  std::vector<ListedFile> all;
  for (const File& file : files) {
    all.push_back(static_cast<const ListedFile&>(file));
    if (file.index) all.push_back(*file.index);
    if (file.mask) all.push_back(*file.mask);
  }
  if (rows) all.push_back(*rows);
  return all;
}

Manifest read_manifest(const std::string& path) {
  return parse_manifest(path, MappedFile(path, kMaxSettingsBytes).bytes());
}

std::string hidden_manifest_path(const std::string& output) {
  return manifest_path(std::string(output).insert(output.rfind('/') + 1, "."));
}

std::vector<std::string> possible_manifests(const std::string& path) {
  const std::string extension = std::filesystem::path(path).extension();
  const std::string stem = path.substr(0, path.size() - extension.size());
  std::vector<std::string> paths = {path, without_file_number(stem) + extension};
  if (extension == ".bin" || extension == ".idx" || extension == kRowsEnding)
    paths.insert(paths.end(), {stem, without_file_number(stem)});
  const std::array hidden = {hidden_manifest_path(paths[0]), hidden_manifest_path(paths[1])};
  for (std::string& output : paths) output += kManifestEnding;
  paths.insert(paths.end(), hidden.begin(), hidden.end());
  return paths;
}

std::optional<std::string> find_manifest(const std::string& path) {
  if (path.ends_with(kManifestEnding)) return path;
  for (const std::string& manifest : possible_manifests(path)) {
    if (path_exists(manifest)) return manifest;
  }
  return std::nullopt;
}

bool is_unchanged(const ListedFile& listed, std::uint64_t version) {
  constexpr std::uint64_t kMaxReadWhole = 1 << 20;
  if (std::error_code absent; std::filesystem::file_size(listed.path, absent) != listed.bytes) return false;
  if (listed.sample) return shards::sampled_hash(listed.path) == listed.sample;
  return listed.bytes > kMaxReadWhole || hash_of_file(listed.path, version) == listed.hash;
}

void check_files(const Manifest& part) {
  const std::string advice =
      fmt::format("copy it again, or run {} again", part.label ? part.label->cell.flags() : "it");
  for (const ListedFile& listed : part.all_files()) {
    if (!is_plain_file(listed.path)) {
      fail("{}: missing, though its manifest lists it; {}", listed.path, advice);
    }
    const std::uint64_t size = InputFile(listed.path).size().value_or(0);
    if (size < listed.bytes)
      fail("{}: truncated, with {} of its {} bytes; {}", listed.path, size, listed.bytes, advice);
    if (hash_of_file(listed.path, part.version) != listed.hash) {
      fail("{}: changed since its manifest was written; {}", listed.path, advice);
    }
  }
}

bool has_finished_manifest(const std::string& output, const shards::PartLabel& wanted, Log& log) {
  try {
    const Manifest manifest = read_manifest(manifest_path(output));
    if (!manifest.label || !is_up_to_date(*manifest.label, wanted)) return false;
    check_files(manifest);
    log.info("{}: already done", output);
    return true;
  } catch (const Error& error) {
    log.debug("{}", error.what());
    return false;
  }
}

}  // namespace tessera
