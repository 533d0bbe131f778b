// Each quantized type against the gguf package, through checksums that tools/check/stored_types.py verifies.
#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "support/catch.h"
#include "tensor/matrix_view.h"

namespace tessera {
namespace {

struct Expected {
  ElementType type;
  std::uint64_t checksum;
};

constexpr Expected kExpected[] = {
    {ElementType::q8_0, 0x1faf8d6ea2aa080},     {ElementType::q4_0, 0x1ed114af2a1b400},
    {ElementType::q4_1, 0x20f9d9317616ddb},     {ElementType::q5_0, 0x1f1a272ee706e00},
    {ElementType::q5_1, 0x2003846f6a78fe4},     {ElementType::q2_k, 0x79ee905c1e0bd756},
    {ElementType::q3_k, 0x7415cef8b15f9140},    {ElementType::q4_k, 0x7cfd3f636ef7ed40},
    {ElementType::q5_k, 0x7f8db2bd7ab34656},    {ElementType::q6_k, 0x7ea8d2f930b48b8e},
    {ElementType::iq4_nl, 0x204bca2ddb7bb40},   {ElementType::iq4_xs, 0x8187b3137ca2f5c6},
    {ElementType::mxfp4, 0x1cbc273bb400000},    {ElementType::q1_0, 0x1fe14ad0a0000000},
    {ElementType::q2_0, 0x6d3a2cc51f74000},     {ElementType::iq1_s, 0x7beb171bf3139d00},
    {ElementType::iq1_m, 0x7d3c3d5b20c185c0},   {ElementType::iq2_xxs, 0x809814058e1282ac},
    {ElementType::iq2_xs, 0x7e78091a6fb15a9c},  {ElementType::iq2_s, 0x7f2bacacc834e2a4},
    {ElementType::iq3_xxs, 0x7f1ab6930971c940}, {ElementType::iq3_s, 0x8036ab4f59fffd80},
    {ElementType::tq1_0, 0x67f8f911aa1e4000},   {ElementType::tq2_0, 0x6f10a74403f6e000},
    {ElementType::nvfp4, 0x6f418f814580000}};

// Random bytes make a few scales NaN, whose bits differ between CPUs.
std::uint64_t bits_of(float value) { return std::isnan(value) ? 0 : std::bit_cast<std::uint32_t>(value); }

}  // namespace

TEST_CASE("quantized blocks give the bits that gguf gives, from any offset") {
  constexpr std::size_t kBlocks = 256;
  const Expected expected = GENERATE(from_range(std::begin(kExpected), std::end(kExpected)));
  CAPTURE(name_of(expected.type));
  std::mt19937 random(1);
  std::vector<char> bytes(kBlocks * block_of(expected.type).bytes);
  for (char& byte : bytes) byte = static_cast<char>(random() >> 24);

  std::vector<float> values(kBlocks * block_of(expected.type).values);
  const MatrixView matrix{bytes.data(), expected.type, values.size() / 512, 512, 512};
  for (const CpuLevel level : runnable_cpu_levels()) {
    CAPTURE(name_of(level));
    dequantize(matrix, values.data(), 512, level);
    std::uint64_t checksum = 0;
    for (std::size_t i = 0; i < values.size(); ++i) checksum += bits_of(values[i]) * (2 * i + 1);
    CHECK(checksum == expected.checksum);

    std::vector<float> part(400);
    dequantize(matrix.block(1, 77, 1, part.size()), part.data(), 0, level);
    CHECK(std::ranges::equal(part, std::span(values).subspan(512 + 77, part.size()), {}, bits_of, bits_of));
  }

  const MatrixView inner = matrix.block(3, 40, 9, 400).transposed().block(300, 2, 5, 5);
  CHECK(bits_of(static_cast<float>(inner.at(1, 4))) == bits_of(values[9 * 512 + 341]));
}

}  // namespace tessera
