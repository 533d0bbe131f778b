#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace tessera {
namespace {

std::string_view next_step(int code) {
  switch (code) {
    case ENOENT:
    case ENOTDIR:
      return "check the path";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions";
    case EISDIR:
      return "name a file";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "free some space or write elsewhere";
    case ENOMEM:
      return "raise the memory limit";
    case EBADF:
      return "check that the shell has it open, in that direction";
    case EMFILE:
      return "raise the limit with ulimit -n";
    default:
      return "check the file and its device";
  }
}

}  // namespace

void fail_errno(std::string_view path, std::string_view action) {
  const int code = errno;
  const std::string message = fmt::format("{}: cannot {}: {}; {}", path, action,
                                          std::generic_category().message(code), next_step(code));
  if (code == ENOENT) fail<MissingFile>("{}", message);
  fail("{}", message);
}

}  // namespace tessera
