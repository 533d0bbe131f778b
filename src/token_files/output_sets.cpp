#include "token_files/output_sets.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/output_path.h"
#include "token_files/token_file.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// A numbered file's path is stem + "_" + number + extension.
struct NumberedName {
  std::string stem;
  std::string extension;

  NumberedName(const std::string& path, TokenFormat format)
      : extension(format == TokenFormat::megatron ? "" : fs::path(path).extension()) {
    stem = path.substr(0, path.size() - extension.size());
  }

  // It sorts first among the files, and the usual patterns for them match it.
  std::string mark() const { return stem + "_000000-unfinished" + extension; }
};

std::optional<Manifest> manifest_at(const std::string& path) {
  if (!is_plain_file(path)) return std::nullopt;
  try {
    return read_manifest(path);
  } catch (const Error&) {
    return std::nullopt;  // damaged, or not ours
  }
}

// Whether it describes `ids` alone, or else the set that begins with it.
bool describes(const std::string& manifest, const std::string& ids, bool as_set) {
  const std::optional<Manifest> found = manifest_at(manifest);
  return found && found->file_tokens.has_value() == as_set &&
         fs::path(found->files.front().path).filename() == fs::path(ids).filename();
}

}  // namespace

std::string numbered_path(const std::string& path, TokenFormat format, std::size_t number) {
  const NumberedName name(path, format);
  return fmt::format("{}_{:06}{}", name.stem, number, name.extension);
}

std::vector<std::string> find_numbered_files(const std::string& path, TokenFormat format) {
  const NumberedName numbered(path, format);
  const fs::path prefix = numbered.stem + "_";
  const std::string start = prefix.filename();
  const std::vector<std::string> endings = TokenFile::paths_of(numbered.extension, format);
  std::vector<std::string> found;
  const fs::path folder = prefix.has_parent_path() ? prefix.parent_path() : ".";
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), last; entry != last; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::error_code gone; !name.starts_with(start) || entry->is_directory(gone)) continue;
    const std::size_t end = std::min(name.find_first_not_of("0123456789", start.size()), name.size());
    if (end - start.size() >= 6 && std::count(endings.begin(), endings.end(), name.substr(end)) != 0) {
      found.push_back(prefix.parent_path() / name);
    }
  }
  errno = error.value();
  if (error) fail_errno(folder.native(), "list");
  std::sort(found.begin(), found.end());
  return found;
}

// What a killed run left half replaced is nobody's result, so it needs no --force.
void replace_numbered_files(Outputs& outputs, const std::string& path, TokenFormat format, bool force) {
  const Paths marks = TokenFile::paths_of(NumberedName(path, format).mark(), format);
  for (const std::string& mark : marks) outputs.mark_while_unfinished(mark);
  outputs.remove_stale([=] {
    Paths found = find_numbered_files(path, format);
    if (!found.empty() && !force && std::ranges::none_of(marks, path_exists)) {
      fail("{}: numbered files are already there; remove them, or use {}", found.front(), setting("force"));
    }
    // The new set may have no manifest, or one of the other name.
    const std::string first = TokenFile::paths_of(numbered_path(path, format, 0), format).front();
    for (const std::string& manifest : {manifest_path(path), hidden_manifest_path(path)}) {
      if (describes(manifest, first, true)) found.push_back(manifest);
    }
    return found;
  });
}

void refuse_taking_manifest(const std::string& manifest, TokenFormat format, bool is_numbered) {
  const std::optional<Manifest> other = manifest_at(manifest);
  if (!other || (other->file_tokens.has_value() == is_numbered &&
                 (other->format == TokenFormat::megatron) == (format == TokenFormat::megatron)))
    return;
  const bool is_needed = other->has_labels || other->origin.must_be_told() ||
                         (other->format == TokenFormat::bin && other->dtype != TokenDtype::u16);
  if (is_needed && is_unchanged(other->files.front(), other->version)) {
    fail("{}: it describes {}, which this run would leave without it; remove both, or choose another name",
         other->path, other->files.front().path);
  }
}

void remove_stale_descriptions(Outputs& outputs, const std::string& ids, TokenFormat format, Log& log) {
  const std::string stem = fs::path(ids).replace_extension();
  const std::string index = format != TokenFormat::megatron && ids.ends_with(".bin") ? stem + ".idx" : "";
  if (!index.empty() && is_megatron_index(index))
    log.warn("{}: removed, as it described the {} that is now replaced", index, ids);
  outputs.remove_stale([=] {
    Paths stale;
    if (!index.empty() && is_megatron_index(index)) stale.push_back(index);
    for (const std::string& manifest :
         std::set{manifest_path(ids), manifest_path(stem), hidden_manifest_path(ids)}) {
      if (describes(manifest, ids, false)) stale.push_back(manifest);
    }
    return stale;
  });
}

}  // namespace tessera
