// How models share memory, and what the pager has the system read.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/input_file.h"
#include "model/memory_claim.h"
#include "model/pager.h"
#include "support/catch.h"

namespace tessera {
namespace {

constexpr std::uint64_t kGigabyte = 1'000'000'000;
constexpr std::size_t kMatrixBytes = 1 << 20;

// A file of zeros that has no name, and is not in the page cache if its file system allows.
std::shared_ptr<const MappedFile> cold_file(std::size_t size) {
  const std::string path =
      std::filesystem::temp_directory_path() / ("tessera-pager-" + std::to_string(getpid()));
  std::ofstream(path) << std::string(size, '\0');
  const InputFile file(path);
  fsync(file.descriptor());
  posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  auto mapped = std::make_shared<MappedFile>(path);
  std::filesystem::remove(path);
  return mapped;
}

// For each matrix: '#' if it is in the page cache, '.' if none of it is, and otherwise '?'.
std::string cached_matrices(const MappedFile& file) {
  std::string cached;
  std::vector<unsigned char> pages(kMatrixBytes / sysconf(_SC_PAGESIZE));
  const auto is_in = [](unsigned char page) { return (page & 1) != 0; };
  for (std::size_t first = 0; first < file.bytes().size(); first += kMatrixBytes) {
    mincore(const_cast<char*>(file.bytes().data()) + first, kMatrixBytes, pages.data());
    cached += std::ranges::all_of(pages, is_in) ? '#' : std::ranges::none_of(pages, is_in) ? '.' : '?';
  }
  return cached;
}

}  // namespace

TEST_CASE("models that fit by themselves may not fit together") {
  const MemoryClaim::Needs needs{.weights = 5 * kGigabyte, .kept_row = 10'000, .scratch_row = 90'000};
  const MemoryClaim model(needs, 8 * kGigabyte);
  CHECK(model.fits());
  CHECK(model.pass_rows(2) == 2048);
  {
    const MemoryClaim baseline(needs, 8 * kGigabyte);
    CHECK_FALSE(model.fits());
    CHECK(model.pass_rows(2) == 4096);
  }
  CHECK(model.fits());
}

TEST_CASE("the passes of a large model grow with its experts, as far as memory allows") {
  const auto rows = [](std::size_t sparsity, std::uint64_t memory) {
    return MemoryClaim({60 * kGigabyte, 10'000, 90'000, sparsity}, memory).pass_rows(2);
  };
  CHECK(rows(1, 30 * kGigabyte) == 4096);
  CHECK(rows(16, 30 * kGigabyte) == 16 * 4096);
  CHECK(rows(16, 3 * kGigabyte) == 10'000);
  CHECK(rows(16, 0) == 256);
}

TEST_CASE("the pager reads its window and no more, in the order of use") {
  const auto file = cold_file(8 * kMatrixBytes);
  if (cached_matrices(*file) != "........") return skip("the temporary folder's files stay in memory");
  Pager pager;
  for (std::size_t i = 8; i-- != 0;) {
    pager.add(WeightMatrix(Tensor{.shape = {256, kMatrixBytes / 256 / sizeof(float)},
                                  .data = file->bytes().data() + i * kMatrixBytes,
                                  .owner = file,
                                  .file = file.get()}));
  }
  const auto check_at = [&](std::size_t place, const std::string& expected) {
    pager.turn_to(place);
    pager.wait();
    for (int i = 0; i < 2000 && cached_matrices(*file) != expected; ++i)  // for the disk
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    CHECK(cached_matrices(*file) == expected);
  };
  check_at(0, "........");
  pager.set_window(2 * kMatrixBytes);
  check_at(1, ".....##.");
  check_at(5, ".##..##.");
  check_at(3, ".######.");
  check_at(7, "#######.");
}

}  // namespace tessera
