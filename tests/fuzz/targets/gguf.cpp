// A whole GGUF file. Every value is read, and both ends of every tensor.
#include "tensor/gguf.h"

#include <vector>

#include "fuzz/fuzz.h"

namespace tessera::fuzz {

void gguf(Input input) {
  const std::vector<char> without_slack(input.rest().begin(), input.rest().end());
  const GgufFile file("input", {without_slack.data(), without_slack.size()});
  for (const auto& entry : file.metadata()) {
    const std::string_view key = entry.first;
    const int kinds = accepts([&] { file.flag(key); }) + accepts([&] { file.number(key); }) +
                      accepts([&] { file.text(key); }) + accepts([&] { file.numbers(key); }) +
                      accepts([&] { file.texts(key); });
    expect(kinds == 1, "a value is of one kind");
  }
  for (const std::string& name : file.tensor_names()) {
    Tensor tensor;
    if (!accepts([&] { tensor = file.tensor(name); }) || tensor.count() == 0) continue;
    tensor.real(0);
    tensor.real(tensor.count() - 1);
  }
}

}  // namespace tessera::fuzz
