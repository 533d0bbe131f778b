#include "base/setting.h"

#include <fmt/core.h>

namespace tessera {
namespace {

// Unicode keeps these two noncharacters for a program's internal use, and escaped() lets them through.
constexpr std::string_view kSettingStart = "\uFDD0";
constexpr std::string_view kSettingEnd = "\uFDD1";

}  // namespace

std::string setting(std::string_view name, std::string_view value) {
  return fmt::format("{}{}={}{}", kSettingStart, name, value, kSettingEnd);
}

std::string with_settings_spelled(std::string_view message, const SpellSetting& spell) {
  std::string spelled;
  while (true) {
    const std::size_t start = message.find(kSettingStart);
    const std::size_t equals = message.find('=', start);
    const std::size_t end = message.find(kSettingEnd, equals);
    if (end == std::string_view::npos) return spelled.append(message);

    const std::size_t name = start + kSettingStart.size();
    spelled += message.substr(0, start);
    spelled +=
        spell(std::string(message.substr(name, equals - name)), message.substr(equals + 1, end - equals - 1));
    message.remove_prefix(end + kSettingEnd.size());
  }
}

}  // namespace tessera
