// odd-process KIND: does one thing that makes it hard to hold, park or page, and fails if that goes wrong.

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <thread>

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
int be_read_by_another_process() {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const pid_t parent = ::getpid();
  constexpr std::size_t kSize = 32 * kMiB;
  char* data = take_memory(kSize);
  ::madvise(data, kSize, MADV_DONTFORK);
  if (::fork() == 0) {
    std::array<char, 4096> page{};
    for (std::size_t at = 0; Clock::now() < kEnd; at = (at + 61 * page.size()) % kSize) {
      const iovec here{page.data(), page.size()};
      const iovec there{data + at, page.size()};
      if (::process_vm_readv(parent, &here, 1, &there, 1, 0) > 0 && !is_intact(page.data(), page.size())) ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  return ::wait(&status) > 0 && status == 0 ? 0 : 1;
}

bool is_traced(pid_t thread) {
  std::array<char, 4096> status{};
  static const int file = ::open(("/proc/" + std::to_string(thread) + "/status").c_str(), O_RDONLY);
  return ::pread(file, status.data(), status.size() - 1, 0) > 0 &&
         std::strstr(status.data(), "TracerPid:\t0") == nullptr;
}

/// An old thread calls exec as soon as the newest has been attached.
int exec_while_attached() {
  take_memory(16 * kMiB);
  std::atomic<pid_t> newest = 0;
  std::thread([&] {
    while (newest == 0 || !is_traced(newest)) {
    }
    ::execlp("true", "true", nullptr);
  }).detach();
  start_idle_threads();
  std::thread([&] {
    newest = ::gettid();
    ::pause();
  }).detach();
  return ::pause();
}

/// Its main thread waits in a call that the tracer stays attached to finish. Another thread then calls exec.
int exec_beside_a_waiting_thread() {
  take_memory(60 * kMiB);
  std::thread([] {
    while (::access("over", F_OK) != 0) ::usleep(10'000);
    ::execlp("true", "true", nullptr);
  }).detach();
  epoll_event event{};
  return ::epoll_wait(::epoll_create1(0), &event, 1, -1) == 0 ? 2 : 1;
}

/// Its main thread exits first.
int outlive_main_thread() {
  std::thread([] { ::_exit(keep_initialised_data()); }).detach();
  ::usleep(300'000);
  return static_cast<int>(::syscall(SYS_exit, 0));
}

int share_memory() {
  const std::string name = "/odd-process-" + std::to_string(::getpid());
  const int file = ::shm_open(name.c_str(), O_RDWR | O_CREAT, 0600);
  if (::shm_unlink(name.c_str()) != 0 || ::ftruncate(file, 1) != 0 ||
      ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED)
    return 2;
  return keep_initialised_data();
}

/// It has written pages that it may only read, as the relocations of a large library are.
int keep_read_only_pages() {
  constexpr std::size_t kSize = kMiB / 2;
  void* start = ::mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE, ::open("/proc/self/exe", O_RDONLY), 0);
  ::mprotect(std::memset(start, 7, kSize), kSize, PROT_READ);
  std::this_thread::sleep_until(kEnd);
  return is_intact(static_cast<char*>(start), kSize) ? 0 : 1;
}

/// It uses a call that the pager has to carry out, and ends soon, so that a test can run it often.
int discard_and_check() {
  char* data = take_memory(6 * kMiB);
  ::usleep(100'000);
  const bool has_discarded = ::madvise(data, kMiB / 8, MADV_DONTNEED) == 0 && data[0] == 0;
  return has_discarded && is_intact(data + kMiB / 8, 6 * kMiB - kMiB / 8) ? 0 : 1;
}

/// It prints where its memory is, and checks that once the file `over` exists.
int wait_with_memory() {
  const char* data = take_memory(120 * kMiB);
  std::printf("%d %p\n", ::getpid(), data);
  std::fflush(stdout);
  while (::access("over", F_OK) != 0) ::usleep(10'000);
  return is_intact(data, 120 * kMiB) ? 0 : 1;
}

/// It stays small and asleep, and fails if it is ever attached.
int stay_small() {
  for (; ::access("over", F_OK) != 0; ::usleep(20'000)) {
    if (is_traced(::getpid())) return 1;
  }
  return 0;
}

/// It does not fit, and then starts a child that grows as fast as it can.
int start_a_fast_child() {
  for (int mib = 0; mib < 260; ++mib, ::usleep(3000)) take_memory(kMiB);
  pid_t child = 0;
  std::array<std::string, 4> words = {"./c++", "120", "100", "100"};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  int status = 1;
  return ::posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 && ::wait(&status) > 0
             ? status
             : 2;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, int (*)()> kinds = {{"initialised-data", keep_initialised_data},
                                                  {"chain-of-threads", start_threads_in_a_chain},
                                                  {"read-by-another", be_read_by_another_process},
                                                  {"exec", exec_while_attached},
                                                  {"exec-beside-waiter", exec_beside_a_waiting_thread},
                                                  {"no-main-thread", outlive_main_thread},
                                                  {"shared-memory", share_memory},
                                                  {"read-only-pages", keep_read_only_pages},
                                                  {"brief", discard_and_check},
                                                  {"small", stay_small},
                                                  {"fast-child", start_a_fast_child},
                                                  {"wait", wait_with_memory}};
  return argc == 2 ? kinds.at(argv[1])() : 2;
}
