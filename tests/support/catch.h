// Catch2 2 and 3 behind one include.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
inline auto Mentions(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
#else
#include <catch2/catch.hpp>
inline auto Mentions(const std::string& text) { return Catch::Matchers::Contains(text); }
#endif

#include <iostream>

// Says that a test, or a part of one, does not run here. tools/test lists these lines.
inline void skip(const std::string& reason) {
  std::cout << "\nSKIPPED " << Catch::getResultCapture().getCurrentTestName() << ": " << reason << "\n";
}
