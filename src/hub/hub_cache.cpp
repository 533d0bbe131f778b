#include "hub/hub_cache.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/error.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// A leading ~ or ~user, as in Python's os.path.expanduser.
std::string with_home_expanded(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::size_t end = std::min(path.find('/'), path.size());
  const char* home = end == 1 ? std::getenv("HOME") : nullptr;
  if (home == nullptr) {
    const passwd* user = end == 1 ? getpwuid(getuid()) : getpwnam(path.substr(1, end - 1).c_str());
    if (user == nullptr) return path;
    home = user->pw_dir;
  }
  return home + path.substr(end);
}

// $NAME and ${NAME}, as in Python's os.path.expandvars, which leaves an unset one as it is.
std::string with_variables_expanded(std::string path) {
  for (std::size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const bool braced = path[at + 1] == '{';
    const std::size_t start = at + 1 + braced;
    std::size_t end = start;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const char* value =
        braced && path[end] != '}' ? nullptr : std::getenv(path.substr(start, end - start).c_str());
    if (value != nullptr) path.replace(at, end + braced - at, value);
    at += value != nullptr ? std::strlen(value) : 1;
  }
  return path;
}

// The variables that huggingface_hub reads, in its order.
fs::path cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {{"HF_HUB_CACHE", ""},
                                                             {"HUGGINGFACE_HUB_CACHE", ""},
                                                             {"HF_HOME", "hub"},
                                                             {"XDG_CACHE_HOME", "huggingface/hub"},
                                                             {"HOME", ".cache/huggingface/hub"}};
  for (const auto& [variable, below] : kPlaces) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0')
      return fs::path(with_variables_expanded(with_home_expanded(value))) / below;
  }
  return {};
}

bool could_be_hub_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  const bool names_a_file =
      name.ends_with(".json") || name.ends_with(".model") || name.ends_with(".tiktoken");
  return !name.empty() && std::isalnum(static_cast<unsigned char>(name.front())) != 0 && name.back() != '/' &&
         std::count(name.begin(), name.end(), '/') <= 1 && std::all_of(name.begin(), name.end(), allowed) &&
         !names_a_file;
}

}  // namespace

std::string resolve_model_path(const std::string& name) {
  if (access(name.c_str(), F_OK) == 0) return name;
  if (!could_be_hub_name(name)) fail_errno(name, "open");
  std::string entry = "models--" + name;
  if (const std::size_t slash = entry.find('/'); slash != std::string::npos) entry.replace(slash, 1, "--");
  const fs::path model = cache_folder() / entry;
  std::string revision;
  std::ifstream(model / "refs" / "main") >> revision;
  const fs::path snapshot = model / "snapshots" / revision;
  if (revision.empty() || access(snapshot.c_str(), F_OK) != 0) {
    fail("{0}: no such path, and not in the Hugging Face cache; check the path, or run: hf download {0}",
         name);
  }
  return snapshot;
}

}  // namespace tessera
