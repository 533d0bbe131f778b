// Uses what this release added to the library.
#include <tessera/model.h>
#include <tessera/tokenizer.h>

#include <cmath>
#include <iostream>
#include <string>
#include <vector>

int main() {
  const std::vector<std::string> texts = {"the cat sat", "and the cat ran"};
  const tessera::EncodedBatch batch = tessera::Tokenizer("gpt2").encode_batch(texts, {.threads = 2});
  std::cout << batch.size() << ' ' << batch.ids.size() << ' ' << batch.offsets[1] << ' ' << batch[1][0]
            << '\n';

  const tessera::Model model(MODEL, {.precision = tessera::Precision::f32});
  const tessera::Evaluation result = model.evaluate(texts, {.window = 8});
  std::cout << result.per_document[0].tokens << ' ' << std::lround(10 * result.total.mean_nll) << '\n';
  const tessera::Likelihood next = model.loglikelihood({{"the", " cat"}}).front();
  std::cout << std::lround(10 * next.log_probability) << ' ' << next.is_greedy << '\n';
}
