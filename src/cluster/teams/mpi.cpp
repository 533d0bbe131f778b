// The team of `tessera-mpi`, and the only file that knows MPI. A failed MPI call ends the job by itself.
//
// MPI_Reduce may group its operands as it likes, and floating-point sums depend on that. So the leader takes
// the parts in the order of their ranks and joins them as `merge` does, which gives the same bits.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/log.h"
#include "cluster/team.h"

namespace tessera::cluster {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kLeader = 0;
constexpr int kTag = 0;

// Sends or receives in pieces, as MPI counts bytes in an int.
void in_pieces(std::string& bytes, const std::function<void(char*, int)>& transfer) {
  constexpr std::size_t kPiece = 1 << 30;
  for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
    transfer(&bytes[at], static_cast<int>(std::min(kPiece, bytes.size() - at)));
  }
}

// A barrier that sleeps. MPI's own spins, on a core that a rank still at work could use.
bool all_arrive(MPI_Comm ranks, Clock::time_point deadline = Clock::time_point::max()) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(ranks, &request);
  for (int done = 0; Clock::now() < deadline; std::this_thread::sleep_for(500us)) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return true;
  }
  return false;
}

void silence_standard_output() {
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  close(nowhere);
}

class MpiTeam final : public Team {
 public:
  MpiTeam() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm_dup(MPI_COMM_WORLD, &failed_);
    if (rank_ != kLeader) silence_standard_output();  // or each would print --help
    if (provided < MPI_THREAD_FUNNELED)
      abandon("this MPI allows no threads; use --shard and merge instead", 1);
  }

  // No rank may be inside MPI_Finalize while another can still fail.
  ~MpiTeam() override {
    all_arrive(MPI_COMM_WORLD);
    MPI_Finalize();
  }

  std::uint64_t rank() const override { return rank_; }
  std::uint64_t size() const override { return size_; }

  std::string broadcast(std::string bytes) override {
    std::uint64_t size = bytes.size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, kLeader, MPI_COMM_WORLD);
    bytes.resize(size);
    in_pieces(bytes,
              [](char* data, int count) { MPI_Bcast(data, count, MPI_BYTE, kLeader, MPI_COMM_WORLD); });
    return bytes;
  }

  void reduce(std::string part, const std::function<void(const Fetch&)>& join) override {
    all_arrive(MPI_COMM_WORLD);
    if (rank_ == kLeader) {
      join([&](std::uint64_t from) {
        return from == kLeader ? std::move(part) : receive(static_cast<int>(from));
      });
    } else {
      send(part);
    }
    all_arrive(MPI_COMM_WORLD);
  }

  void abandon(std::string_view error, int exit_code) override {
    const bool all_failed = all_arrive(failed_, Clock::now() + 1s);
    if (!error.empty() && (!all_failed || rank_ == kLeader)) log::write(log::Level::error, error);
    if (all_failed) {
      MPI_Finalize();
    } else {
      MPI_Abort(MPI_COMM_WORLD, exit_code);
    }
    std::_Exit(exit_code);
  }

 private:
  // The first send waits for its receiver, so the leader holds only the parts that it has asked for.
  static void send(std::string& bytes) {
    const std::uint64_t size = bytes.size();
    MPI_Ssend(&size, 1, MPI_UINT64_T, kLeader, kTag, MPI_COMM_WORLD);
    in_pieces(bytes,
              [](char* data, int count) { MPI_Send(data, count, MPI_BYTE, kLeader, kTag, MPI_COMM_WORLD); });
  }

  static std::string receive(int from) {
    std::uint64_t size = 0;
    MPI_Recv(&size, 1, MPI_UINT64_T, from, kTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::string bytes(size, '\0');
    in_pieces(bytes, [&](char* data, int count) {
      MPI_Recv(data, count, MPI_BYTE, from, kTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
    return bytes;
  }

  int rank_ = 0;
  int size_ = 1;
  MPI_Comm failed_ = MPI_COMM_NULL;  // where ranks that have failed meet
};

}  // namespace

std::unique_ptr<Team> join_team() { return std::make_unique<MpiTeam>(); }

}  // namespace tessera::cluster
