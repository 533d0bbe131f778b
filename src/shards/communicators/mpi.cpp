// The communicator of `tessera-mpi`, and the only file that knows MPI. A failed MPI call ends the job by
// itself.
//
// MPI_Reduce may group its operands as it likes, and floating-point sums depend on that. So the leader takes
// the parts in the order of their ranks and joins them as `merge` does, which gives the same bits.
//
// MPI_Abort is the last resort: mpirun follows it with SIGKILL within milliseconds, which leaves temporary
// files behind. A rank that fails tells the others, and each unwinds as from an error of its own.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/signals.h"
#include "shards/communicator.h"

namespace tessera::shards {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kLeader = 0;
enum Tag : std::uint8_t { kAsk, kPart, kStop };

// Most errors hit all ranks at once, and each would then call every other for nothing.
constexpr auto kBeforeCalling = 1s;
constexpr auto kForCallsToCross = 100ms;
constexpr auto kBeforeKilling = 10s;
constexpr auto kBetweenLooks = 10ms;

// Sends or receives in pieces, as MPI counts bytes in an int.
void in_pieces(std::string& bytes, const std::function<void(char*, int)>& transfer) {
  constexpr std::size_t kPiece = 1 << 30;
  for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
    transfer(&bytes[at], static_cast<int>(std::min(kPiece, bytes.size() - at)));
  }
}

// MPI's own waits spin, on a core that a rank still at work could use.
bool sleep_until(const std::function<bool()>& ready, Clock::time_point deadline = Clock::time_point::max()) {
  for (; !ready(); std::this_thread::sleep_for(500us)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

// Open MPI takes in new messages only after a probe has missed, so one probe is not enough.
bool has_message(Tag tag, int from = MPI_ANY_SOURCE) {
  int found = 0;
  for (int probe = 0; probe < 2 && found == 0; ++probe) {
    MPI_Iprobe(from, tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
  return found != 0;
}

void take_message(Tag tag) {
  MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Laid out as MPI_2INT, so that MPI_MINLOC picks the failure of the lowest rank.
struct Failure {
  static constexpr int kNobody = std::numeric_limits<int>::max();
  int rank = kNobody;
  int exit_code = 0;

  explicit operator bool() const { return rank != kNobody; }
};

// A barrier that also tells every rank whether one has failed. All meetings are alike, so a rank that fails
// can come to whichever is next.
class Meeting {
 public:
  explicit Meeting(Failure own = {}) : failure_(own) {
    MPI_Iallreduce(MPI_IN_PLACE, &failure_, 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD, &request_);
  }
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;

  bool ends_within(Clock::duration time) {
    return sleep_until([&] { return is_over(); }, Clock::now() + time);
  }

  Failure outcome() {
    sleep_until([&] { return is_over() || has_message(kStop); });
    // The job is lost, and we may be killed before the last rank comes.
    if (!is_over()) discard_unfinished_outputs();
    sleep_until([&] { return is_over(); });
    return failure_;
  }

 private:
  bool is_over() {
    int done = 0;
    MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  Failure failure_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

void silence_standard_output() {
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  close(nowhere);
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(Log& log) : log_(log) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    if (rank_ != kLeader) silence_standard_output();  // or each would print --help
    if (provided < MPI_THREAD_SERIALIZED)
      abandon(fmt::format("this MPI allows no threads; use {} and merge instead", setting("shard")), 1);
  }

  // No rank may be inside MPI_Finalize while another can still fail.
  ~MpiCommunicator() override {
    failure_ = Meeting().outcome();
    if (failure_) leave("");
    MPI_Finalize();
  }

  std::uint64_t rank() const override { return rank_; }
  std::uint64_t size() const override { return size_; }

  std::string broadcast(std::string bytes) override {
    meet();
    std::uint64_t size = bytes.size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, kLeader, MPI_COMM_WORLD);
    bytes.resize(size);
    in_pieces(bytes,
              [](char* data, int count) { MPI_Bcast(data, count, MPI_BYTE, kLeader, MPI_COMM_WORLD); });
    return bytes;
  }

  void reduce(std::string part, const std::function<void(const Fetch&)>& join) override {
    meet();
    if (rank_ == kLeader) {
      join([&](std::uint64_t from) {
        return from == kLeader ? std::move(part) : fetch(static_cast<int>(from));
      });
    } else {
      send_when_asked(part);
    }
    meet();
  }

  void stop_if_abandoned() override {
    const std::unique_lock lock(looking_, std::try_to_lock);
    if (!lock || Clock::now() < next_look_) return;
    if (has_message(kStop)) stop();
    next_look_ = Clock::now() + kBetweenLooks;
  }

  void abandon(std::string_view error, int exit_code) override {
    if (!failure_) {
      Meeting meeting(stopped_ ? Failure{} : Failure{rank_, exit_code});
      if (!stopped_ && !meeting.ends_within(kBeforeCalling)) {
        call_all_to_stop(error);
        if (!meeting.ends_within(kBeforeKilling)) MPI_Abort(MPI_COMM_WORLD, exit_code);
      }
      failure_ = meeting.outcome();
    }
    leave(error);
  }

 private:
  void log_error(std::string_view error) {
    if (!error.empty()) log_.write(Log::Level::error, error);
  }

  void meet() {
    failure_ = Meeting().outcome();
    if (failure_) stop();
  }

  [[noreturn]] void stop() {
    stopped_ = true;
    fail("another rank has failed");
  }

  // The others may be long in coming, so the error is logged now: by the lowest rank, if several call at
  // once.
  void call_all_to_stop(std::string_view error) {
    if (has_message(kStop)) return;
    stop_calls_.resize(size_);
    for (int to = 0; to < size_; ++to) {
      MPI_Isend(nullptr, 0, MPI_BYTE, to, kStop, MPI_COMM_WORLD, &stop_calls_[to]);
    }
    const auto lower_rank_calls = [&] {
      for (int from = 0; from < rank_; ++from) {
        if (has_message(kStop, from)) return true;
      }
      return false;
    };
    if (!sleep_until(lower_rank_calls, Clock::now() + kForCallsToCross)) log_error(error);
  }

  // mpirun kills all ranks once one exits with an error, so none does until all have removed their files.
  [[noreturn]] void leave(std::string_view error) {
    int callers = stop_calls_.empty() ? 0 : 1;
    MPI_Allreduce(MPI_IN_PLACE, &callers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (callers == 0 && failure_.rank == rank_) log_error(error);
    for (; callers != 0; --callers) take_message(kStop);  // MPI_Finalize wants none left
    MPI_Waitall(static_cast<int>(stop_calls_.size()), stop_calls_.data(), MPI_STATUSES_IGNORE);
    MPI_Finalize();
    std::_Exit(failure_.exit_code);
  }

  // The leader holds only the parts that it has asked for.
  void send_when_asked(std::string& bytes) {
    sleep_until([&] {
      stop_if_abandoned();
      return has_message(kAsk);
    });
    take_message(kAsk);
    const std::uint64_t size = bytes.size();
    MPI_Send(&size, 1, MPI_UINT64_T, kLeader, kPart, MPI_COMM_WORLD);
    in_pieces(bytes,
              [](char* data, int count) { MPI_Send(data, count, MPI_BYTE, kLeader, kPart, MPI_COMM_WORLD); });
  }

  static std::string fetch(int from) {
    MPI_Send(nullptr, 0, MPI_BYTE, from, kAsk, MPI_COMM_WORLD);
    std::uint64_t size = 0;
    MPI_Recv(&size, 1, MPI_UINT64_T, from, kPart, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::string bytes(size, '\0');
    in_pieces(bytes, [&](char* data, int count) {
      MPI_Recv(data, count, MPI_BYTE, from, kPart, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
    return bytes;
  }

  Log& log_;
  int rank_ = 0;
  int size_ = 1;
  Failure failure_;       // as the last meeting found
  bool stopped_ = false;  // by another rank's failure, so our own error is only its echo
  std::vector<MPI_Request> stop_calls_;
  std::mutex looking_;  // one thread at a time may call MPI
  Clock::time_point next_look_;
};

}  // namespace

std::unique_ptr<Communicator> connect_ranks(Log& log) { return std::make_unique<MpiCommunicator>(log); }

}  // namespace tessera::shards
