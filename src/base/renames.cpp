#include "base/renames.h"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "base/hash.h"

namespace tessera {
namespace {

// The name is always the same, so the run after a SIGKILL clears away what was left.
std::string name_when_aside(const std::filesystem::path& path) {
  const std::string name = path.filename();
  std::string hidden = fmt::format(".{}.tessera-old", name);
  if (hidden.size() > NAME_MAX) hidden = fmt::format(".{:016x}.tessera-old", stable_hash(name));
  return path.parent_path() / hidden;
}

}  // namespace

bool Renames::try_to_move(const std::string& from, const std::string& to) {
  done_.push_back({from, to});  // First, since this can throw.
  if (rename(from.c_str(), to.c_str()) == 0) return true;
  done_.pop_back();
  return false;
}

void Renames::move(const std::string& from, const std::string& to) {
  if (!try_to_move(from, to)) fail_errno(to, "create");
}

void Renames::set_aside(const std::string& path) {
  aside_.push_back(name_when_aside(path));
  if (!try_to_move(path, aside_.back()) && errno != ENOENT) fail_errno(path, "replace");
}

void Renames::keep() {
  done_.clear();
  for (const std::string& path : aside_) unlink(path.c_str());
}

// If a step cannot be undone we stop there, in a state that the way forward also passed through.
Renames::~Renames() {
  while (!done_.empty() && rename(done_.back().to.c_str(), done_.back().from.c_str()) == 0) done_.pop_back();
}

}  // namespace tessera
