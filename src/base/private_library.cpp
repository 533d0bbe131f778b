#include "base/private_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/output_path.h"

namespace tessera {
namespace {

// The folder of the program or shared library into which this code was linked.
std::filesystem::path own_folder() {
  static constexpr char kAnchor = 0;
  Dl_info symbol;
  link_map* object = nullptr;
  dladdr1(&kAnchor, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  if (object != nullptr && *object->l_name != '\0')
    return std::filesystem::path(object->l_name).parent_path();
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path();
}

}  // namespace

std::optional<std::string> find_private_library(std::string_view name) {
  const std::filesystem::path home = own_folder();
  if (home.empty()) return std::nullopt;
  // The Python module lies in PREFIX/lib/python3.N/site-packages/tessera, and the programs in PREFIX/bin.
  const bool in_python = home.parent_path().string().ends_with("-packages");
  const std::filesystem::path installed = (in_python ? home / "../../.." : home) / TESSERA_MODULE_FOLDER;
  // In a build, the libraries lie beside the programs, and the Python module in python/tessera.
  const bool in_build = home.native().ends_with("/python/tessera");
  for (const std::filesystem::path& path :
       {home / name, installed / name, (in_build ? home / "../.." : home) / name}) {
    if (path_exists(path)) return path.string();
  }
  return std::nullopt;
}

}  // namespace tessera
