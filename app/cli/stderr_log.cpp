#include "stderr_log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <memory>

#include "base/escape.h"
#include "base/setting.h"

namespace tessera::app {
namespace {

// It is made on first use, since most runs say nothing.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("tessera", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    // On a terminal a message first wipes the progress bar.
    made.set_pattern(isatty(STDERR_FILENO) ? "\r\033[K%n: %l: %v" : "%n: %l: %v");
    made.set_level(spdlog::level::debug);
    return made;
  }();
  return instance;
}

std::string as_flag(std::string name, std::string_view value) {
  for (char& c : name) c = c == '_' ? '-' : c;
  const std::string flag = name == "tokenizer" ? "-t" : name == "output" ? "-o" : "--" + name;
  return value.empty() ? flag : fmt::format("{} {}", flag, value);
}

}  // namespace

void StderrLog::write(Level level, std::string_view message) {
  if (level < least_shown) return;
  using spdlog::level::level_enum;
  constexpr level_enum kLevels[] = {level_enum::debug, level_enum::info, level_enum::warn, level_enum::err};
  logger().log(kLevels[static_cast<int>(level)], escaped(with_settings_spelled(message, as_flag)));
}

}  // namespace tessera::app
