// Gives each target the inputs that once broke it, in any build.
#include <filesystem>
#include <map>
#include <random>

#include "base/input_file.h"
#include "fuzz/fuzz.h"
#include "support/catch.h"

namespace tessera::fuzz {
namespace {

TEST_CASE("what the fuzzers found stays fixed") {
  const std::map<std::string, Target*> targets = {{"chat_templates", chat_templates},
                                                  {"columns", columns},
                                                  {"fast_and_plain", fast_and_plain},
                                                  {"gguf", gguf},
                                                  {"npy", npy},
                                                  {"parts", parts},
                                                  {"quantized", quantized},
                                                  {"rank_files", rank_files},
                                                  {"safetensors", safetensors},
                                                  {"saved_baselines", saved_baselines},
                                                  {"sentencepiece_models", sentencepiece_models},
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

TEST_CASE("random SentencePiece models give the library's ids") {
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    // A long text carries a unigram model's sum to where its rounding matters.
    std::string choices(i % 20 == 0 ? 40000 : 600, 0);
    for (char& choice : choices) choice = static_cast<char>(random());
    CAPTURE(i);
    CHECK_NOTHROW(sentencepiece_models(Input(choices)));
  }
}

}  // namespace
}  // namespace tessera::fuzz
