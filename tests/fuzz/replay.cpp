// Gives each target the inputs that once broke it, in any build.
#include <filesystem>
#include <map>

#include "base/input_file.h"
#include "fuzz/fuzz.h"
#include "support/catch.h"

namespace tessera::fuzz {
namespace {

TEST_CASE("what the fuzzers found stays fixed") {
  const std::map<std::string, Target*> targets = {{"columns", columns},
                                                  {"fast_and_plain", fast_and_plain},
                                                  {"gguf", gguf},
                                                  {"npy", npy},
                                                  {"parts", parts},
                                                  {"rank_files", rank_files},
                                                  {"safetensors", safetensors},
                                                  {"token_files", token_files},
                                                  {"tokenizers", tokenizers}};
  int replayed = 0;
  for (const auto& folder : std::filesystem::directory_iterator(TESSERA_TESTS_DIR "/fuzz/findings")) {
    for (const std::filesystem::path& finding : std::filesystem::directory_iterator(folder)) {
      CAPTURE(finding);
      CHECK_NOTHROW(run(targets.at(folder.path().filename()), MappedFile(finding).bytes()));
      ++replayed;
    }
  }
  CHECK(replayed > 0);
}

}  // namespace
}  // namespace tessera::fuzz
