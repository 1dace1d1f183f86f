// odd-process KIND: does one thing that makes it hard to hold, park or page, and fails if that goes wrong.

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
constexpr std::size_t kMiB = 1 << 20;
const Clock::time_point kEnd = Clock::now() + std::chrono::seconds(2);

char* take_memory(std::size_t size) {
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return static_cast<char*>(std::memset(start, 7, size));
}

bool is_intact(const char* data, std::size_t size) {
  return std::all_of(data, data + size, [](char byte) { return byte == 7; });
}

/// Its pages are in the program's file, and only the first is ever written to.
std::array<char, kMiB / 8> table = [] {
  std::array<char, kMiB / 8> sevens{};
  std::fill(sevens.begin(), sevens.end(), 7);
  return sevens;
}();

int keep_initialised_data() {
  *static_cast<volatile char*>(table.data()) = 7;
  const char* data = take_memory(16 * kMiB);
  std::this_thread::sleep_until(kEnd);
  return is_intact(table.data(), table.size()) && is_intact(data, 16 * kMiB) ? 0 : 1;
}

/// They make each listing of the threads take a while.
void start_idle_threads() {
  for (int count = 0; count < 200; ++count) std::thread(::pause).detach();
}

/// Each thread checks one page, starts the next thread and ends.
int start_threads_in_a_chain() {
  start_idle_threads();
  static const char* data = take_memory(16 * kMiB);
  static std::atomic<std::size_t> turn = 0;
  static void (*const kLink)() = [] {
    if (data[turn++ * 4096 * 61 % (16 * kMiB)] != 7) ::_exit(1);
    if (Clock::now() > kEnd) ::_exit(0);
    std::thread(kLink).detach();
  };
  kLink();
  return ::pause();
}

/// The child reads its parent's memory again and again. A read may fail, but it must not give other bytes.
template <class Read>
int be_read_by_another_process(Read&& read) {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const pid_t parent = ::getpid();
  constexpr std::size_t kSize = 32 * kMiB;
  char* data = take_memory(kSize);
  ::madvise(data, kSize, MADV_DONTFORK);
  if (::fork() == 0) {
    std::array<char, 4096> page{};
    for (std::size_t at = 0; Clock::now() < kEnd; at = (at + 61 * page.size()) % kSize) {
      if (read(parent, data + at, page) && !is_intact(page.data(), page.size())) ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  return ::wait(&status) > 0 && status == 0 ? 0 : 1;
}

int be_read_by_a_call() {
  return be_read_by_another_process([](pid_t process, char* address, auto& page) {
    const iovec here{page.data(), page.size()};
    const iovec there{address, page.size()};
    return ::process_vm_readv(process, &here, 1, &there, 1, 0) > 0;
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, int (*)()> kinds = {{"initialised-data", keep_initialised_data},
                                                  {"chain-of-threads", start_threads_in_a_chain},
                                                  {"read-by-another", be_read_by_a_call}};
  return argc == 2 ? kinds.at(argv[1])() : 2;
}
