// A renderer of token rows.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "views/rows.h"
#include "views/text_output.h"

namespace tessera::views {

class View {
 public:
  virtual ~View() = default;

  // The rows last only for the call.
  virtual void add(std::span<const Row> rows) = 0;
  virtual void finish(std::span<const Figure> /*summary*/) {}
};

struct ViewSetup {
  TextOutput& out;
  const Vocabulary& vocabulary;
  std::string_view title;
  bool has_scores;
  bool color;
  bool has_baseline = false;
};

std::unique_ptr<View> make_table_view(const ViewSetup& setup);
std::unique_ptr<View> make_tsv_view(const ViewSetup& setup);
std::unique_ptr<View> make_jsonl_view(const ViewSetup& setup);
std::unique_ptr<View> make_page_view(const ViewSetup& setup);

}  // namespace tessera::views
