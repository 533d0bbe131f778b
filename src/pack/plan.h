// The plan: which stored bytes make up each row of the outputs. It is made without reading a token.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/buffer.h"
#include "base/threads.h"
#include "pack/destination.h"
#include "pack/document_store.h"

namespace tessera::pack {

// Some ids of a document, or its kept fields.
struct Slice {
  std::uint64_t address;
  std::uint32_t count;  // of ids, or of the fields' bytes
  Coding coding;
  bool is_held_out;
  bool ends_row;
  bool may_end_batch;

  std::uint64_t bytes() const { return count * width_of(coding); }
};

using Slices = Buffer<Slice>;

// It is made in parts, as it is carried out.
struct Plan {
  std::uint64_t documents = 0;  // for showing progress

  // Appends the slices of some more rows. Returns false if there were none.
  std::function<bool(Slices&)> next;
};

// A row for each document of `order`. A destination may then cut those anew.
Plan plan_documents(const DocumentStore& store, std::span<const std::uint64_t> order,
                    Destinations& destinations);

// Rows of whole documents, each of which is one slice. `order` decides between those of equal length, and
// the rows are shuffled.
Plan plan_fitted_rows(const DocumentStore& store, std::span<const std::uint64_t> order, const RowRule& rule,
                      std::uint64_t seed, Destinations& destinations, ThreadPool& pool);

}  // namespace tessera::pack
