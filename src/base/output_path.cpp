#include "base/output_path.h"

#include <unistd.h>

#include <filesystem>

#include "base/parse_number.h"

namespace tessera {

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_plain_file(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent);
}

OutputPath::OutputPath(const std::string& given) {
  namespace fs = std::filesystem;
  if (is_standard(given)) {
    kind = Kind::descriptor;
    descriptor = STDOUT_FILENO;
    return;
  }
  // Links are followed one at a time, because that of a descriptor leads on to the file behind it, such as a
  // job's log. That must be written where the shell left off, and not be replaced.
  constexpr int kMaxLinks = 40;
  std::error_code failed;
  fs::path at = given;
  for (int links = 0; links < kMaxLinks; ++links) {
    const fs::path folder = fs::weakly_canonical(fs::absolute(at, failed).parent_path(), failed);
    if (!failed) at = folder / at.filename();
    path = at;
    const auto number = parse_number<int>(at.filename().native());
    if (number && folder.filename() == "fd" && folder.native().starts_with("/proc/")) {
      const bool is_ours =
          folder.native().starts_with((fs::weakly_canonical("/proc/self", failed) / "").native());
      kind = is_ours ? Kind::descriptor : Kind::stream;
      descriptor = *number;
      return;
    }
    const fs::path target = fs::read_symlink(at, failed);
    if (failed) break;
    at = at.parent_path() / target;
  }
  if (given.ends_with('/') || fs::is_other(at, failed)) kind = Kind::stream;
}

std::string without_file_number(const std::string& stem) {
  const std::size_t last = stem.find_last_not_of("0123456789");
  const bool is_numbered = last != std::string::npos && stem[last] == '_' && stem.size() - last > 6;
  return is_numbered ? stem.substr(0, last) : stem;
}

}  // namespace tessera
