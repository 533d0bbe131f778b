#include "records/folders/listing.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <optional>
#include <utility>

#include "base/error.h"
#include "hub/hub_cache.h"

namespace tessera {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

// Links are followed, as a Hugging Face cache consists of them, except back into a folder that we are in.
void list_folder(Folder& top, const std::string& inner, std::vector<FolderId> ancestors) {
  const std::string prefix = top.prefix + inner;
  struct stat status {};
  if (stat(prefix.c_str(), &status) != 0) fail_errno(prefix, "open");
  const FolderId id(status.st_dev, status.st_ino);
  if (std::ranges::find(ancestors, id) != ancestors.end()) return;
  ancestors.push_back(id);
  if (const std::string snapshot = current_snapshot(prefix); snapshot != prefix)
    return list_folder(top, snapshot.substr(top.prefix.size()) + '/', ancestors);

  const auto close = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(prefix.c_str()), close);
  if (!listing) fail_errno(prefix, "list");
  while (const dirent* entry = (errno = 0, readdir(listing.get()))) {
    if (entry->d_name[0] == '.') continue;
    std::string path = inner + entry->d_name;
    status.st_mode = S_IFREG;
    if (entry->d_type != DT_REG && stat((top.prefix + path).c_str(), &status) != 0)
      fail_errno(top.prefix + path, "open");
    if (S_ISDIR(status.st_mode)) list_folder(top, path + '/', ancestors);
    if (S_ISREG(status.st_mode)) top.files.push_back({std::move(path)});
  }
  if (errno != 0) fail_errno(prefix, "list");
}

std::string whole_path_pattern(std::string_view glob) {
  std::string pattern(glob.substr(glob.starts_with('!') ? 1 : 0));
  if (pattern.ends_with('/')) pattern.pop_back();
  if (pattern.find('/') == std::string::npos) pattern.insert(0, "**/");
  if (pattern.starts_with('/') || pattern.starts_with("./")) pattern.erase(0, pattern.find('/') + 1);
  return pattern + "/**";
}

}  // namespace

Folder::Folder(const std::string& path) : prefix(path.ends_with('/') ? path : path + '/') {
  list_folder(*this, "", {});
  std::ranges::sort(files, {}, &FolderFile::path);
}

std::string_view take_component(std::string_view& path) {
  const std::string_view first = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(first.size() + 1, path.size()));
  return first;
}

// On a mismatch, only the last ** takes one component more, so no pattern is slow.
bool matches_path(std::string_view pattern, std::string_view path) {
  std::optional<std::pair<std::string_view, std::string_view>> after_stars;
  while (!pattern.empty() || !path.empty()) {
    const std::string wanted(take_component(pattern));
    if (wanted == "**") {
      after_stars = {pattern, path};
    } else if (path.empty() || fnmatch(wanted.c_str(), std::string(take_component(path)).c_str(), 0) != 0) {
      if (!after_stars || take_component(after_stars->second).empty()) return false;
      pattern = after_stars->first;
      path = after_stars->second;
    }
  }
  return true;
}

void keep_matching(FolderFiles& files, std::span<const std::string> globs) {
  std::vector<std::string> patterns;
  for (const std::string& glob : globs) patterns.push_back(whole_path_pattern(glob));
  const bool only_exclude =
      std::ranges::all_of(globs, [](const auto& glob) { return glob.starts_with('!'); });
  std::erase_if(files, [&](const FolderFile& file) {
    for (std::size_t i = globs.size(); i-- != 0;) {
      if (matches_path(patterns[i], file.path)) return globs[i].starts_with('!');
    }
    return !only_exclude;
  });
}

}  // namespace tessera
