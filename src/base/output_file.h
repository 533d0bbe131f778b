// An output that appears under its name only when it is whole.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tessera {

template <class T>
std::string_view as_bytes(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

inline bool is_standard(const std::string& path) { return path.empty() || path == "-"; }

// False for what is written directly: standard output and error, devices and pipes.
bool names_a_file(const std::string& path);

// The data goes to a file with no name in the same folder, so even SIGKILL leaves nothing behind; file
// systems without O_TMPFILE get a hidden name instead. Standard output is "" or "-".
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  bool is_terminal() const;

  // Whether write_at() works.
  bool seekable() const { return origin_ >= 0; }

  // Appends, without buffering.
  void write(std::string_view bytes);

  // Offsets count from our first byte. Any number of threads may call it.
  void write_at(std::uint64_t offset, std::string_view bytes);

  // Closes the file under a hidden name, for jobs that commit more files at once than may be open.
  void close();
  const std::string& current_path() const { return hidden_path_.empty() ? name_ : hidden_path_; }

  // Gives the file its name. Without this call the output is discarded.
  void commit();

 private:
  void open_beside(const std::string& path);

  std::string name_;
  std::string final_path_;  // empty when written directly
  std::string hidden_path_;
  int descriptor_ = -1;
  std::int64_t origin_ = -1;
};

// Has discard_unfinished_outputs() remove this file too.
void discard_on_signal(const std::string& path);

// Removes the hidden files of uncommitted outputs. Safe in a signal handler.
void discard_unfinished_outputs() noexcept;

}  // namespace tessera
