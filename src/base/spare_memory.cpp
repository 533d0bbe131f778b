#include "base/spare_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace tessera {

bool has_spare(std::size_t megabytes) {
  const auto limit_of = [](auto resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
  };
  static const rlim_t whole = limit_of(RLIMIT_AS);
  static const rlim_t data = limit_of(RLIMIT_DATA);
  if (whole == RLIM_INFINITY && data == RLIM_INFINITY) return true;
  std::size_t pages[6] = {};
  std::ifstream usage("/proc/self/statm");
  for (std::size_t& count : pages) usage >> count;
  const std::size_t page = getpagesize();
  return pages[0] * page + (megabytes << 20) <= whole && pages[5] * page + (megabytes << 20) <= data;
}

}  // namespace tessera
