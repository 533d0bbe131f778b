// Several models side by side, and the parts of one model: each as a table, and as a page.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "views/document_part.h"

namespace tessera::views {

// A figure that the run does not have is NaN.
struct RankedModel {
  std::string name;
  std::uint64_t bytes = 0;
  double bits_per_weight = NAN;
  double perplexity = NAN;
  double accuracy = NAN;
  double kl = NAN;
  double kl_stderr = NAN;
  double top1_agreement = NAN;
  std::string note;
};

struct Ranking {
  std::vector<RankedModel> models;
  std::string accuracy_name;  // empty if the protocol has none
  std::string baseline;       // empty for none, and then the models are ranked by perplexity
  double baseline_perplexity = NAN;
  std::uint64_t tokens = 0;
  std::uint64_t window = 0;
};

std::string ranking_table(const Ranking& ranking, bool color);

// Like the next page, it holds none of the text, and no path.
std::string ranking_page(const Ranking& ranking);

struct RankedPart {
  std::string name;
  std::string pattern;
  double kl = NAN;
  double kl_stderr = NAN;
  std::uint64_t bytes = 0;
  std::uint64_t baseline_bytes = 0;
  bool differs = false;
};

struct PartRanking {
  Ranking whole;                  // of the one model
  std::string_view division;      // "kind", "layer" or "tensor"
  std::vector<RankedPart> parts;  // the worst first
};

std::vector<JsonObject> parts_json(std::span<const RankedPart> parts);
std::string parts_table(const PartRanking& ranking, bool color);
std::string parts_page(const PartRanking& ranking);

}  // namespace tessera::views
