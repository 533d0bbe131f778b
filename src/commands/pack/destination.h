// The writing end of `pack`: which output a document goes to, and its place there.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/hash.h"
#include "commands/pack.h"
#include "streams/spool.h"
#include "views/text_output.h"

namespace tessera {

// One output. It takes documents, and writes either those or the rows that they are cut into.
class Destination {
 public:
  Destination(Outputs& outputs, const TokenOutputOptions& options, std::size_t vocabulary_size,
              views::TextOutput* per_document);

  void add(std::span<const TokenId> ids, std::uint64_t document, bool ends_document);
  void finish(Log& log);

 private:
  void flush();

  TokenWriter writer_;
  std::string name_;
  std::string name_in_json_;
  std::optional<std::uint64_t> row_length_;
  views::TextOutput* per_document_;
  TokenBatch batch_;
  Buffer<TokenId> remainder_;
  FragmentCounter counter_;
  std::uint64_t tokens_ = 0;
  std::uint64_t document_start_ = 0;
};

class Router {
 public:
  Router(const PackOptions& options, Outputs& outputs, std::size_t vocabulary_size, Log& log);

  void add(std::span<const TokenId> ids, std::uint64_t document, bool ends_document);
  void finish();

 private:
  const PackOptions& options_;
  Log& log_;
  std::optional<views::TextOutput> per_document_;
  std::optional<Destination> main_;
  std::optional<Destination> holdout_;
  std::uint64_t documents_ = 0;
  std::uint64_t held_out_ = 0;

  // A document's side is known only at its end, so its earlier fragments wait here.
  Spool waiting_;
  std::optional<FileHash> hash_;
};

}  // namespace tessera
