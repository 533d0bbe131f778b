#include "base/temporary_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/output_path.h"

namespace tessera {

TemporaryFile::TemporaryFile(const std::string& output)
    : folder_(names_a_file(output) ? std::filesystem::absolute(output).parent_path() : "") {}

TemporaryFile::~TemporaryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string TemporaryFile::folder() const {
  const char* chosen = folder_.empty() ? std::getenv("TMPDIR") : folder_.c_str();
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

void TemporaryFile::fail_to(std::string_view action) const {
  fail_errno(folder() + (folder_.empty() ? " ($TMPDIR)" : ""), fmt::format("{} a temporary file", action));
}

void TemporaryFile::write_at(std::uint64_t offset, std::string_view bytes) {
  if (descriptor_ < 0) descriptor_ = open(folder().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ < 0) {
    std::string path = folder() + "/.tessera-XXXXXX";
    descriptor_ = mkstemp(path.data());
    if (descriptor_ < 0) fail_to("create");
    unlink(path.c_str());
  }
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0) fail_to("write");
    done += count;
  }
}

void TemporaryFile::read_at(std::uint64_t offset, std::span<char> into) const {
  const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
  if (count != std::ssize(into)) fail_to("read");
}

}  // namespace tessera
