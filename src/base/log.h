// Warnings and other messages for people.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

namespace tessera {

// Engines print nothing. They tell a Log, which the front end provides. Any thread may use it.
class Log {
 public:
  enum class Level : std::uint8_t { debug, info, warning, error };

  virtual ~Log() = default;

  // This one drops every message.
  static Log& silent();

  virtual void write(Level /*level*/, std::string_view /*message*/) {}

  template <class... Args>
  void debug(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::info, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
  }
};

inline Log& Log::silent() {
  static Log log;
  return log;
}

}  // namespace tessera
