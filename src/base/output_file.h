// One output that is being written. Outputs gives it its name when all the outputs of the run are whole.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/hidden_names.h"
#include "base/output_path.h"

namespace tessera {

// The data goes to a file with no name in the same folder, so even SIGKILL leaves nothing behind. File
// systems without O_TMPFILE get a hidden name instead. Descriptors, devices and pipes are written directly.
class OutputFile {
 public:
  // Standard output is "" or "-".
  explicit OutputFile(const std::string& path,
                      std::shared_ptr<HiddenNames> hidden_names = std::make_shared<HiddenNames>());

  // A stream that appends to `memory`.
  OutputFile(const std::string& path, std::string& memory);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& name() const { return name_; }
  bool is_terminal() const;

  // Whether replace_header() works.
  bool seekable() const { return origin_ >= 0; }

  // Appends, without buffering.
  void write(std::string_view bytes);

  // Writes again over our first bytes, at most 4,096 of them.
  void replace_header(std::string_view header);

  // Closes the file under a hidden name, for runs that write more files than may be open.
  void close();

  std::uint64_t size() const { return size_; }

  // Where a closed file lies until it is committed. Empty for a stream.
  const std::string& hidden_path() const { return hidden_path_; }

  // The FileHash of a closed file, if Outputs was asked for hashes.
  std::uint64_t hash() const { return hash_; }

 private:
  friend class Outputs;

  bool is_file() const { return target_.kind == OutputPath::Kind::file; }
  bool has_reader() const;
  void open_beside_target();

  std::string name_;
  OutputPath target_;
  std::shared_ptr<HiddenNames> hidden_names_;
  std::string hidden_path_;
  std::string* memory_ = nullptr;
  int descriptor_ = -1;
  std::int64_t origin_ = -1;
  std::uint64_t size_ = 0;
  std::unique_ptr<FileHash> hasher_;
  std::uint64_t hash_ = 0;
  std::function<bool()> outlives_reader_;  // whether the run goes on when this pipe is closed
};

}  // namespace tessera
