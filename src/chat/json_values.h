// JSON as a template's values, read as Python's json module reads it.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "jinja/arena.h"
#include "jinja/value.h"

namespace tessera::chat {

class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  // The value lies in the arena. Nothing if the text is not JSON, and then problem() says why.
  std::optional<jinja::Value> read(std::string_view json, jinja::Arena& arena);
  std::string_view problem() const;

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace tessera::chat
