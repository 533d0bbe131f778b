// What lies at a path, and what that of an output means: a file to replace, or a stream to write into.
#pragma once

#include <cstdint>
#include <string>

namespace tessera {

inline bool is_standard(const std::string& path) { return path.empty() || path == "-"; }

// These follow links. What cannot be looked at counts as absent.
bool path_exists(const std::string& path);
bool is_plain_file(const std::string& path);

struct OutputPath {
  enum class Kind : std::uint8_t {
    file,        // a regular file, or none yet
    descriptor,  // one of ours, as "-", /dev/stderr, /dev/fd/3 or /proc/self/fd/3 name it
    stream,      // a device, a named pipe, or a descriptor of another process
  };

  explicit OutputPath(const std::string& given);

  Kind kind = Kind::file;
  std::string path;  // absolute, with symbolic links followed as the shell's > does
  int descriptor = -1;
};

// "train_000012" gives "train".
std::string without_file_number(const std::string& stem);

inline bool names_a_file(const std::string& path) { return OutputPath(path).kind == OutputPath::Kind::file; }

}  // namespace tessera
