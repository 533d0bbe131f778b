// A file without a name, which goes away however the process ends. It is made by the first write.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tessera {

class TemporaryFile {
 public:
  // It lies in $TMPDIR.
  TemporaryFile() = default;

  // For as much data as `output` will hold. It lies beside that, if that is a file.
  explicit TemporaryFile(const std::string& output);

  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  void write_at(std::uint64_t offset, std::string_view bytes);
  void read_at(std::uint64_t offset, std::span<char> into) const;

  // A path by which this process can open the file, once it has been written.
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  std::string folder() const;
  [[noreturn]] void fail_to(std::string_view action) const;

  std::string folder_;
  int descriptor_ = -1;
};

}  // namespace tessera
