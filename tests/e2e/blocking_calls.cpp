// blocking-calls [NAME]: blocks in one system call, and fails unless that gives what it would without a tracer. Without
// a name, it lists them. They are those of signal(7), and others that a signal cuts short.

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Call = std::function<long()>;
using Ends = std::array<int, 2>;

constexpr int kMilliseconds = 200;
constexpr std::chrono::milliseconds kWait(kMilliseconds);
constexpr std::size_t kLength = 3'000'001;
timespec wait_spec{0, kMilliseconds * 1'000'000L};
timeval wait_value{0, kMilliseconds * 1'000L};
std::array<char, 64> small{};
epoll_event event{};

void require(bool holds, const char* what) {
  if (holds) return;
  std::perror(what);
  ::_exit(1);
}

void gives(long expected, const Call& call) {
  const long result = call();
  if ((result == -1 ? -errno : result) == expected) return;
  std::fprintf(stderr, "%ld (%s) instead of %ld\n", result, std::strerror(errno), expected);
  ::_exit(1);
}

/// The call must wait its whole time. If that started again with each hold, it would never end.
void times_out(long expected, const Call& call) {
  const Clock::time_point began = Clock::now();
  gives(expected, call);
  require(Clock::now() - began >= kWait, "too early");
}

/// The call must wait until another thread has done `action`.
void waits_for(const Call& action, long expected, const Call& call) {
  const std::jthread other([&] {
    std::this_thread::sleep_for(kWait);
    require(action() != -1, "the other thread");
  });
  gives(expected, call);
}

Ends make_pipe() {
  Ends ends{};
  require(::pipe(ends.data()) == 0, "pipe");
  return ends;
}

Ends make_sockets(int type = SOCK_STREAM) {
  Ends ends{};
  require(::socketpair(AF_UNIX, type, 0, ends.data()) == 0, "socketpair");
  return ends;
}

int timed(int socket) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket, SOL_SOCKET, option, &wait_value, sizeof wait_value);
  return socket;
}

int full(int socket) {
  while (::send(socket, small.data(), small.size(), MSG_DONTWAIT) > 0) {
  }
  return socket;
}

struct Listener {
  explicit Listener(sa_family_t kind) : family(kind) {
    sockaddr_in loopback{family, 0, {htonl(INADDR_LOOPBACK)}, {}};
    const socklen_t given = family == AF_UNIX ? sizeof family : sizeof loopback;
    require(::bind(number, reinterpret_cast<sockaddr*>(&loopback), given) == 0 && ::listen(number, 0) == 0 &&
                ::getsockname(number, reinterpret_cast<sockaddr*>(&address), &size) == 0,
            "listen");
  }
  [[nodiscard]] int new_socket() const { return ::socket(family, SOCK_STREAM, 0); }
  [[nodiscard]] long connect(int socket) const {
    return ::connect(socket, reinterpret_cast<const sockaddr*>(&address), size);
  }

  sa_family_t family;
  int number = new_socket();
  sockaddr_storage address{};
  socklen_t size = sizeof address;
};

void connect_times_out(sa_family_t family, long expected) {
  const Listener listener(family);
  require(listener.connect(listener.new_socket()) == 0, "the first connection");
  times_out(expected, [&] { return listener.connect(timed(listener.new_socket())); });
}

/// Bytes without a short period, and the same as uneven vectors.
struct Data {
  explicit Data(bool is_filled) : bytes(kLength, '\0') {
    for (std::size_t at = 0; is_filled && at < kLength; ++at) bytes[at] = static_cast<char>(at % 251 + at / 65521);
    vectors = {{{&bytes[0], 1},
                {&bytes[1], 0},
                {&bytes[1], kLength / 3},
                {&bytes[1 + kLength / 3], kLength - 1 - kLength / 3}}};
    message.msg_iov = vectors.data();
    message.msg_iovlen = vectors.size();
  }

  std::string bytes;
  std::array<iovec, 4> vectors{};
  msghdr message{};
};

template <class Transfer>
void transfer_slowly(Transfer transfer, int end, std::string& bytes) {
  for (std::size_t done = 0; done < kLength; ::usleep(2000)) {
    const ssize_t size = transfer(end, &bytes[done], std::min<std::size_t>(kLength - done, 40'000));
    require(size > 0, "the slow side");
    done += size;
  }
}

/// One call must send all, while the other side reads slowly.
void sends_all(Ends ends, const std::function<long(int, Data&)>& call) {
  Data sent(true);
  Data received(false);
  std::jthread reader([&] { transfer_slowly(::read, ends[0], received.bytes); });
  gives(kLength, [&] { return call(ends[1], sent); });
  reader.join();
  require(received.bytes == Data(true).bytes, "other bytes");
}

void receives_all(const std::function<long(int, Data&)>& call) {
  const Ends ends = make_sockets();
  Data sent(true);
  Data received(false);
  const std::jthread writer([&] { transfer_slowly(::write, ends[1], sent.bytes); });
  gives(kLength, [&] { return call(ends[0], received); });
  require(received.bytes == sent.bytes, "other bytes");
}

/// The call is busy rather than asleep.
void fills_all(const std::function<long(char*, std::size_t)>& call) {
  std::string bytes(8 * kLength, 'x');
  for (const Clock::time_point end = Clock::now() + kWait; Clock::now() < end;)
    gives(std::ssize(bytes), [&] { return call(bytes.data(), bytes.size()); });
}

int file_with(const std::string& bytes) {
  const int file = ::open("file", O_RDWR | O_CREAT | O_TRUNC, 0600);
  require(::pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes), "file");
  return file;
}

/// Each datagram holds its own number, and another thread passes one at a time.
void passes_many_messages(bool sends) {
  constexpr int kCount = 600;
  const Ends ends = make_sockets(SOCK_DGRAM);
  std::vector<int> numbers(kCount);
  std::vector<iovec> vectors(kCount);
  std::vector<mmsghdr> messages(kCount);
  for (int i = 0; i < kCount; ++i) {
    numbers[i] = sends ? i : -1;
    messages[i].msg_hdr.msg_iov = &(vectors[i] = {&numbers[i], sizeof i});
    messages[i].msg_hdr.msg_iovlen = 1;
  }
  const std::jthread other([&] {
    for (int i = 0, number = 0; i < kCount; number = ++i, ::usleep(300))
      require((sends ? ::read(ends[1], &number, sizeof i) : ::write(ends[1], &number, sizeof i)) > 0 && number == i,
              "order");
  });
  gives(kCount, [&] {
    return sends ? ::sendmmsg(ends[0], messages.data(), kCount, 0)
                 : ::recvmmsg(ends[0], messages.data(), kCount, 0, nullptr);
  });
  for (int i = 0; i < kCount; ++i) require(numbers[i] == i, "order");
}

void waits_for_lock(const std::function<long(int)>& lock) {
  const int first = file_with("");
  require(lock(first) == 0, "lock");
  waits_for([&] { return ::close(first); }, 0, [&, second = ::open("file", O_RDWR)] { return lock(second); });
}

int lock_by(int command, int file) {
  struct flock whole{};
  whole.l_type = F_WRLCK;
  return ::fcntl(file, command, &whole);
}

mqd_t make_queue(bool is_full) {
  const std::string name = "/blocking-calls-" + std::to_string(::getpid());
  mq_attr sizes{0, 1, small.size(), 0, {}};
  const mqd_t queue = ::mq_open(name.c_str(), O_RDWR | O_CREAT, 0600, &sizes);
  require(::mq_unlink(name.c_str()) == 0 && (!is_full || ::mq_send(queue, "", 1, 0) == 0), "mq_open");
  return queue;
}

const timespec* after_wait() {
  static timespec time{};
  ::clock_gettime(CLOCK_REALTIME, &time);
  time.tv_nsec += wait_spec.tv_nsec;
  time = {time.tv_sec + time.tv_nsec / 1'000'000'000, time.tv_nsec % 1'000'000'000};
  return &time;
}

void with_semaphore(const std::function<void(int, sembuf&)>& use) {
  const int set = ::semget(IPC_PRIVATE, 1, 0600);
  sembuf down{0, -1, 0};
  use(set, down);
  ::semctl(set, 0, IPC_RMID);
}

void passes_message(bool sends) {
  const int queue = ::msgget(IPC_PRIVATE, 0600);
  std::array<long, 2> message{1, 1};
  while (sends && ::msgsnd(queue, &message, sizeof(long), IPC_NOWAIT) == 0) {
  }
  const Call send = [&] { return ::msgsnd(queue, &message, sizeof(long), 0); };
  const Call receive = [&] { return ::msgrcv(queue, &small, sizeof(long), 0, 0); };
  sends ? waits_for(receive, 0, send) : waits_for(send, sizeof(long), receive);
  ::msgctl(queue, IPC_RMID, nullptr);
}

const sigset_t* blocked_signal() {
  static sigset_t signals;
  sigaddset(&signals, SIGUSR1);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return &signals;
}

/// A signal that has a handler must still end the call.
void is_ended_by_handler(long expected, const Call& call) {
  static volatile std::sig_atomic_t has_run = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { has_run = 1; };
  ::sigaction(SIGUSR1, &action, nullptr);
  waits_for([thread = ::pthread_self()] { return ::pthread_kill(thread, SIGUSR1); }, expected, call);
  require(has_run == 1, "the handler");
}

pid_t start_child(const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    work();
    ::_exit(0);
  }
  // Pages that the child shares are not parked.
  static const Data own(true);
  return child;
}

pid_t start_sleeper() {
  return start_child([] { std::this_thread::sleep_for(kWait); });
}

void waits_for_events(long number) {
  aio_context_t context = 0;
  io_event events{};
  // A paged process is told that there is no such call.
  if (::syscall(SYS_io_setup, 1, &context) == 0)
    times_out(0, [&] { return ::syscall(number, context, 1, 1, &events, &wait_spec, nullptr); });
}

void waits_for_ring() {
  io_uring_params parameters{};
  const long ring = ::syscall(SYS_io_uring_setup, 1, &parameters);
  io_uring_getevents_arg argument{};
  argument.ts = reinterpret_cast<std::uint64_t>(&wait_spec);
  constexpr unsigned kFlags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
  if (ring >= 0 && (parameters.features & IORING_FEAT_EXT_ARG) != 0)
    times_out(-ETIME, [&] { return ::syscall(SYS_io_uring_enter, ring, 0, 1, kFlags, &argument, sizeof argument); });
}

int new_epoll(int watched = -1) {
  const int epoll = ::epoll_create1(0);
  event.events = EPOLLIN;
  if (watched >= 0) ::epoll_ctl(epoll, EPOLL_CTL_ADD, watched, &event);
  return epoll;
}

/// It is held once, late in its wait. If that began again, the event would come first.
void keeps_time_before_first_hold() {
  const Ends ends = make_pipe();
  start_child([&] { ::_exit(::usleep(3'700'000) == 0 && ::write(ends[1], "", 1) == 1 ? 0 : 1); });
  const Clock::time_point began = Clock::now();
  gives(0, [&] { return ::epoll_wait(new_epoll(ends[0]), &event, 1, 2500); });
  require(Clock::now() - began >= std::chrono::milliseconds(2500), "too early");
}

using Cases = std::map<std::string, std::function<void()>>;

// clang-format off
Cases transfers() {
  const Ends pipe = make_pipe();
  const Ends sockets = make_sockets(SOCK_DGRAM);
  const Call put = [=] { return ::write(pipe[1], "abc", 3); };
  const Call send = [=] { return ::write(sockets[1], "abc", 3); };
  static Data data(false);
  return {
    {"read", [=] { waits_for(put, 3, [=] { return ::read(pipe[0], &small, small.size()); }); }},
    {"readv", [=] { waits_for(put, 3, [=] { return ::readv(pipe[0], data.vectors.data(), 4); }); }},
    {"write", [] { sends_all(make_pipe(), [](int end, Data& all) { return ::write(end, all.bytes.data(), kLength); }); }},
    {"write to a socket", [] { sends_all(make_sockets(), [](int end, Data& all) { return ::write(end, all.bytes.data(), kLength); }); }},
    {"writev", [] { sends_all(make_pipe(), [](int end, Data& all) { return ::writev(end, all.vectors.data(), 4); }); }},
    {"send", [] { sends_all(make_sockets(), [](int end, Data& all) { return ::send(end, all.bytes.data(), kLength, 0); }); }},
    {"sendmsg", [] { sends_all(make_sockets(), [](int end, Data& all) { return ::sendmsg(end, &all.message, 0); }); }},
    {"sendfile", [] { sends_all(make_sockets(), [](int end, Data& all) { return ::sendfile(end, file_with(all.bytes), nullptr, kLength); }); }},
    {"sendmmsg", [] { passes_many_messages(true); }},
    {"recvmmsg", [] { passes_many_messages(false); }},
    {"recv of all", [] { receives_all([](int end, Data& all) { return ::recv(end, all.bytes.data(), kLength, MSG_WAITALL); }); }},
    {"recvmsg of all", [] { receives_all([](int end, Data& all) { return ::recvmsg(end, &all.message, MSG_WAITALL); }); }},
    {"recv of a short datagram", [=] { waits_for(send, 3, [=] { return ::recv(sockets[0], &small, small.size(), MSG_WAITALL); }); }},
    {"getrandom", [] { fills_all([](char* bytes, std::size_t size) { return ::getrandom(bytes, size, 0); }); }},
    {"read of zeros", [] { fills_all([file = ::open("/dev/zero", O_RDONLY)](char* bytes, std::size_t size) { return ::read(file, bytes, size); }); }},
    {"write and a handler", [=] { is_ended_by_handler(::fcntl(pipe[1], F_GETPIPE_SZ), [=] { return ::write(pipe[1], data.bytes.data(), kLength); }); }},
    {"read with a timeout", [=] { times_out(-EAGAIN, [=] { return ::read(timed(sockets[0]), &small, 1); }); }},
    {"recv with a timeout", [=] { times_out(-EAGAIN, [=] { return ::recv(timed(sockets[0]), &small, 1, 0); }); }},
    {"recvmsg with a timeout", [=] { times_out(-EAGAIN, [=] { return ::recvmsg(timed(sockets[0]), &data.message, 0); }); }},
    {"recvmmsg with a timeout", [=] { times_out(-EAGAIN, [=, one = mmsghdr{data.message, 0}]() mutable { return ::recvmmsg(timed(sockets[0]), &one, 1, 0, nullptr); }); }},
    {"send with a timeout", [] { times_out(-EAGAIN, [] { return ::send(timed(full(make_sockets()[0])), &small, 1, 0); }); }},
    {"sendmsg with a timeout", [] { times_out(-EAGAIN, [] { return ::sendmsg(timed(full(make_sockets()[0])), &data.message, 0); }); }},
    {"accept", [] { const Listener on(AF_UNIX); waits_for([&] { return on.connect(on.new_socket()); }, 1, [&] { return ::accept(on.number, nullptr, nullptr) >= 0; }); }},
    {"accept with a timeout", [] { times_out(-EAGAIN, [] { return ::accept(timed(Listener(AF_UNIX).number), nullptr, nullptr); }); }},
    {"connect", [] { const Listener on(AF_UNIX); waits_for([&] { return ::accept(on.number, nullptr, nullptr); }, 0, [&] { return on.connect(on.new_socket()) + on.connect(on.new_socket()); }); }},
    {"connect with a timeout", [] { connect_times_out(AF_UNIX, -EAGAIN); }},
    {"connect by TCP with a timeout", [] { connect_times_out(AF_INET, -EINPROGRESS); }},
    {"epoll_wait for an event", [=] { waits_for(put, 1, [=] { return ::epoll_wait(new_epoll(pipe[0]), &event, 1, -1); }); }},
  };
}

Cases waits() {
  static int word = 0;
  static sem_t semaphore;
  static std::mutex mutex;
  static const sigset_t none{};
  ::sem_init(&semaphore, 0, 0);
  return {
    {"open", [] { ::mkfifo("fifo", 0600); waits_for([] { return ::open("fifo", O_WRONLY); }, 1, [] { return ::open("fifo", O_RDONLY) >= 0; }); }},
    {"wait4", [] { const pid_t child = start_sleeper(); gives(child, [] { return ::wait4(-1, nullptr, WUNTRACED, nullptr); }); }},
    {"waitid", [] { start_sleeper(); gives(CLD_EXITED, [info = siginfo_t{}]() mutable { return ::waitid(P_ALL, 0, &info, WEXITED | WSTOPPED) + info.si_code; }); }},
    {"flock", [] { waits_for_lock([](int file) { return ::flock(file, LOCK_EX); }); }},
    {"fcntl", [] { waits_for_lock([](int file) { return lock_by(F_OFD_SETLKW, file); }); }},
    {"inotify", [] { const int watch = ::inotify_init(); ::inotify_add_watch(watch, ".", IN_CREATE); waits_for([] { return ::mkdir("new", 0700); }, 32, [=] { return ::read(watch, &small, 32); }); }},
    {"mq_receive", [] { const mqd_t queue = make_queue(false); waits_for([=] { return ::mq_send(queue, "", 1, 0); }, 1, [=] { return ::mq_receive(queue, small.data(), small.size(), nullptr); }); }},
    {"mq_timedsend", [] { times_out(-ETIMEDOUT, [] { return ::mq_timedsend(make_queue(true), "", 1, 0, after_wait()); }); }},
    {"msgrcv", [] { passes_message(false); }},
    {"msgsnd", [] { passes_message(true); }},
    {"semop", [] { with_semaphore([](int set, sembuf& down) { waits_for([=] { return ::semctl(set, 0, SETVAL, 1); }, 0, [&] { return ::syscall(SYS_semop, set, &down, 1); }); }); }},
    {"semtimedop", [] { with_semaphore([](int set, sembuf& down) { times_out(-EAGAIN, [&] { return ::semtimedop(set, &down, 1, &wait_spec); }); }); }},
    {"futex", [] { times_out(-ETIMEDOUT, [] { return ::syscall(SYS_futex, &word, FUTEX_WAIT, 0, &wait_spec); }); }},
    {"sem_wait", [] { waits_for([] { return ::sem_post(&semaphore); }, 0, [] { return ::sem_wait(&semaphore); }); }},
    {"sem_timedwait", [] { times_out(-ETIMEDOUT, [] { return ::sem_timedwait(&semaphore, after_wait()); }); }},
    {"pthread_mutex_timedlock", [] { mutex.lock(); times_out(ETIMEDOUT, [] { return ::pthread_mutex_timedlock(mutex.native_handle(), after_wait()); }); }},
    {"nanosleep", [] { times_out(0, [] { return ::syscall(SYS_nanosleep, &wait_spec, nullptr); }); }},
    {"clock_nanosleep", [] { times_out(0, [] { return ::clock_nanosleep(CLOCK_MONOTONIC, 0, &wait_spec, nullptr); }); }},
    {"poll", [] { times_out(0, [] { return ::poll(nullptr, 0, kMilliseconds); }); }},
    {"ppoll", [] { times_out(0, [] { return ::ppoll(nullptr, 0, &wait_spec, &none); }); }},
    {"select", [] { times_out(0, [] { return ::select(0, nullptr, nullptr, nullptr, &wait_value); }); }},
    {"pselect", [] { times_out(0, [] { return ::pselect(0, nullptr, nullptr, nullptr, &wait_spec, &none); }); }},
    {"epoll_wait", [] { times_out(0, [] { return ::epoll_wait(new_epoll(), &event, 1, kMilliseconds); }); }},
    {"epoll_pwait", [] { times_out(0, [] { return ::epoll_pwait(new_epoll(), &event, 1, kMilliseconds, &none); }); }},
    {"epoll_pwait2", [] { times_out(0, [] { return ::epoll_pwait2(new_epoll(), &event, 1, &wait_spec, &none); }); }},
    {"epoll_wait and ignored signals", [] { start_child([parent = ::getpid()] { for (int i = 0; i < 150 && ::kill(parent, SIGWINCH) == 0; ++i) ::usleep(1000); }); times_out(0, [] { return ::epoll_wait(new_epoll(), &event, 1, kMilliseconds); }); }},
    {"epoll_wait and a handler", [] { is_ended_by_handler(-EINTR, [] { return ::epoll_wait(new_epoll(), &event, 1, -1); }); }},
    {"epoll_pwait and a handler", [] { blocked_signal(); is_ended_by_handler(-EINTR, [] { return ::epoll_pwait(new_epoll(), &event, 1, -1, &none); }); }},
    {"io_getevents", [] { waits_for_events(SYS_io_getevents); }},
    {"io_pgetevents", [] { waits_for_events(SYS_io_pgetevents); }},
    {"io_uring_enter", waits_for_ring},
    {"pause", [] { is_ended_by_handler(-EINTR, ::pause); }},
    {"sigsuspend", [] { blocked_signal(); is_ended_by_handler(-EINTR, [] { return ::sigsuspend(&none); }); }},
    {"sigtimedwait", [] { times_out(-EAGAIN, [] { return ::sigtimedwait(blocked_signal(), nullptr, &wait_spec); }); }},
    {"sigwaitinfo", [] { blocked_signal(); waits_for([] { return ::kill(::getpid(), SIGUSR1); }, SIGUSR1, [] { return ::sigwaitinfo(blocked_signal(), nullptr); }); }},
  };
}
// clang-format on

}  // namespace

int main(int argc, char** argv) {
  Cases cases = transfers();
  cases.merge(waits());
  if (argc == 1) {
    for (const auto& [name, run] : cases) std::puts(name.c_str());
    return 0;
  }
  cases["--first-hold"] = keeps_time_before_first_hold;
  cases.at(argv[1])();
}
