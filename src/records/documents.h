// Whole documents and JSON records, one after another on the calling thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/progress.h"
#include "records/corpus.h"

namespace tessera {

// A record that cannot be used; the message is "cause; next step". It is given its place and ends the run,
// or is counted under --bad-records skip.
class BadRecord : public Error {
 public:
  using Error::Error;
};

class Document {
 public:
  virtual ~Document() = default;

  // After --strip and --invalid-utf8. Of a record, it is the field that --field names.
  virtual std::string text() const = 0;

  // Only records have fields. "a.b" reaches inside, and null counts as absent.
  virtual bool is_record() const = 0;
  virtual bool has(std::string_view field) const = 0;

  // These throw BadRecord if the field is absent or of another type. number() also reads "3".
  virtual std::string string(std::string_view field) const = 0;
  virtual std::vector<std::string> strings(std::string_view field) const = 0;
  virtual double number(std::string_view field) const = 0;
};

// `visit` may throw BadRecord. `progress` is advanced by Corpus::stored_bytes() in all, and is neither
// started nor finished.
void read_documents(const Corpus& corpus, Progress& progress,
                    const std::function<void(const Document&)>& visit);

}  // namespace tessera
