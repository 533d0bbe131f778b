#include "pack/plan.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "pack/best_fit.h"
#include "pack/groups.h"
#include "pack/shuffle.h"

namespace tessera::pack {
namespace {

constexpr std::size_t kPartDocuments = 2048;

// A long document has many slices, so that no buffer need hold it. Each may begin a batch, and so has the
// fields.
void append_slices(const StoredDocument& document, bool keeps_fields, Slices& slices) {
  constexpr std::uint64_t kMaxTokens = 32 << 10;
  const bool side = document.is_held_out;
  std::uint64_t address = document.address;
  std::uint64_t left = document.tokens;
  do {
    if (keeps_fields) {
      slices.push_back({document.address - document.field_bytes, document.field_bytes, Coding::fields, side,
                        false, false});
    }
    const auto tokens = static_cast<std::uint32_t>(std::min(left, kMaxTokens));
    left -= tokens;
    slices.push_back({address, tokens, document.coding, side, left == 0, true});
    address += kMaxTokens * width_of(document.coding);
  } while (left != 0);
}

// What must not be cut: a document, or a row's length of one that is split.
struct Item {
  std::uint64_t document;
  std::uint32_t rows_before;  // that its document has filled
  std::uint32_t tokens;
};

void refuse_cutting_labels(const DocumentStore& store, std::uint64_t row_length) {
  std::uint64_t count = 0;
  std::uint64_t first = 0;
  std::uint64_t longest = 0;
  for (std::uint64_t number = 0; number < store.size(); ++number) {
    const StoredDocument document = store[number];
    if (document.coding != Coding::labelled || document.tokens <= row_length) continue;
    if (count++ == 0) first = number;
    longest = std::max(longest, document.tokens);
  }
  if (count == 0) return;
  fail(
      "document {} has labels and is longer than a row of {} ({} in all, of up to {} tokens); raise {}, or "
      "give {}",
      first, row_length, count, longest, setting("length"), setting("overlong", "split|truncate|drop"));
}

// The items of one output, the longest first.
Buffer<Item> sorted_items(const DocumentStore& store, std::span<const std::uint64_t> order, bool is_held_out,
                          std::uint64_t row_length, Overlong overlong, OutputTotals& totals) {
  Buffer<Item> items;
  items.room(is_held_out ? 0 : order.size());
  Buffer<StoredDocument> documents;
  std::uint64_t longest = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i % kPartDocuments == 0) store.look_up(part_of(order, i, kPartDocuments), documents);
    const StoredDocument& document = documents[i % kPartDocuments];
    if (document.is_held_out != is_held_out) continue;
    const bool is_overlong = document.tokens > row_length;
    if (document.tokens == 0 || (is_overlong && overlong == Overlong::drop)) {
      ++totals.dropped_documents;
      continue;
    }
    ++totals.documents;
    (overlong == Overlong::split ? totals.split_documents : totals.truncated_documents) += is_overlong;
    std::uint64_t left =
        overlong == Overlong::split ? document.tokens : std::min(document.tokens, row_length);
    longest = std::max(longest, std::min(left, row_length));
    for (std::uint32_t rows = 0; left != 0; left -= items.end()[-1].tokens)
      items.push_back({order[i], rows++, static_cast<std::uint32_t>(std::min(left, row_length))});
  }
  Groups<Item> by_length;
  by_length.assign(
      items.size(), longest, [&](std::size_t i) { return longest - items[i].tokens; },
      [&](std::size_t i) { return items[i]; });
  return std::move(by_length.values);
}

// Best fit opens its rows for the longest items first, so they are shuffled.
Groups<Item> fit_into_rows(const Buffer<Item>& items, std::uint64_t row_length, std::uint64_t seed,
                           ThreadPool& pool) {
  BestFit best_fit(row_length);
  Buffer<std::uint64_t> row_of(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) row_of[i] = best_fit.place(items[i].tokens);
  const Buffer<std::uint64_t> new_number = shuffled(best_fit.rows(), seed_for(0, seed), pool);
  for (std::uint64_t& row : row_of) row = new_number[row];
  Groups<Item> rows;
  rows.assign(
      items.size(), best_fit.rows(), [&](std::size_t i) { return row_of[i]; },
      [&](std::size_t i) { return items[i]; });
  return rows;
}

void append_row(const DocumentStore& store, std::span<const Item> row, std::uint64_t row_length,
                Destination& destination, Slices& slices) {
  for (const Item& item : row) {
    const StoredDocument document = store[item.document];
    const std::uint64_t skipped = item.rows_before * row_length * width_of(document.coding);
    const bool is_last = &item == &row.back();
    slices.push_back(
        {document.address + skipped, item.tokens, document.coding, document.is_held_out, is_last, is_last});
    destination.place(item.document, item.tokens, document.coding == Coding::labelled);
  }
  destination.place_padding();
}

}  // namespace

Plan plan_documents(const DocumentStore& store, std::span<const std::uint64_t> order,
                    Destinations& destinations) {
  const auto next = [&store, &destinations, order](Slices& slices) mutable {
    const std::span<const std::uint64_t> part = part_of(order, 0, kPartDocuments);
    order = order.subspan(part.size());
    Buffer<StoredDocument> documents;
    store.look_up(part, documents);
    Slices held_out;
    for (std::size_t i = 0; i < part.size(); ++i) {
      const StoredDocument& document = documents[i];
      append_slices(document, store.keeps_fields(), document.is_held_out ? held_out : slices);
      destinations[document.is_held_out].place(part[i], document.tokens, document.coding == Coding::labelled);
    }
    slices.append(held_out);
    return !part.empty();
  };
  return {order.size(), next};
}

Plan plan_fitted_rows(const DocumentStore& store, std::span<const std::uint64_t> order, const RowRule& rule,
                      std::uint64_t seed, Destinations& destinations, ThreadPool& pool) {
  const std::uint64_t row_length = rule.length.value_or(0);
  if (!rule.overlong && store.has_labels()) refuse_cutting_labels(store, row_length);
  const auto rows = std::make_shared<std::vector<Groups<Item>>>();  // of each destination
  std::uint64_t items = 0;
  for (Destination& destination : destinations) {
    const Buffer<Item> sorted = sorted_items(store, order, destination.is_holdout(), row_length,
                                             rule.overlong.value_or(Overlong::split), destination.totals());
    rows->push_back(fit_into_rows(sorted, row_length, seed, pool));
    items += sorted.size();
  }
  const auto next = [&store, &destinations, rows, row_length, side = std::size_t{0},
                     row = std::size_t{0}](Slices& slices) mutable {
    for (; side != rows->size() && row == (*rows)[side].size(); ++side) row = 0;
    if (side == rows->size()) return false;
    Groups<Item>& own = (*rows)[side];
    for (const std::size_t end = std::min(own.size(), row + kPartDocuments); row != end; ++row)
      append_row(store, own[row], row_length, destinations[side], slices);
    return true;
  };
  return {items, next};
}

}  // namespace tessera::pack
