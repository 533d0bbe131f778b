// How a message names an option without knowing its spelling. An engine writes setting("bad_records",
// "skip"). The command line shows that as `--bad-records skip`, and the library as `bad_records=skip`.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tessera {

std::string setting(std::string_view name, std::string_view value = {});

// For front ends: `message` with each setting() in it replaced by what `spell` makes of it.
using SpellSetting = std::function<std::string(std::string name, std::string_view value)>;
std::string with_settings_spelled(std::string_view message, const SpellSetting& spell);

}  // namespace tessera
