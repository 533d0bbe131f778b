// Renames that are undone, last first, unless all of them succeed.
#pragma once

#include <string>
#include <vector>

namespace tessera {

class Renames {
 public:
  Renames() = default;
  Renames(const Renames&) = delete;
  Renames& operator=(const Renames&) = delete;
  ~Renames();

  void move(const std::string& from, const std::string& to);

  // Hides the file, if there is one, as .NAME.tessera-old.
  void set_aside(const std::string& path);

  // Makes the renames final, and deletes what was set aside.
  void keep();

 private:
  struct Rename {
    std::string from;
    std::string to;
  };

  bool try_to_move(const std::string& from, const std::string& to);

  std::vector<Rename> done_;
  std::vector<std::string> aside_;
};

}  // namespace tessera
