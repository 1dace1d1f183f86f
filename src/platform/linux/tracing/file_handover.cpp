// The process opens the file through our own folder in /proc. If that is hidden from it or forbidden to it, it makes a
// pair of sockets instead. We take a copy of one with pidfd_getfd, and send the file through that; see unix(7).

#include "file_handover.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "memninja/base/error.hpp"

namespace memninja {

namespace {

/// What the calls need in the process's memory.
struct Arguments {
  std::array<char, 64> path{};
  std::array<int, 2> sockets{};
  msghdr message{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
};

class Handover {
 public:
  Handover(const PagingFile& file, const ProcessMemory& memory, const RemoteCall& call, std::uint64_t place)
      : file_(file), memory_(memory), call_(call), place_{place, place + sizeof arguments_} {}

  long by_path() {
    file_.path().copy(arguments_.path.data(), arguments_.path.size() - 1);
    if (!memory_.write({place_}, &arguments_)) return -EFAULT;
    return call_(
        {SYS_openat, {0, place_.start + offsetof(Arguments, path), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC}});
  }

  long by_socket(pid_t process) {
    const long paired =
        call_({SYS_socketpair, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, place_.start + offsetof(Arguments, sockets)}});
    if (paired < 0) return paired;
    if (!memory_.read({place_}, &arguments_)) fail("its memory cannot be read");
    const std::array<int, 2> sockets = arguments_.sockets;
    long result = send(process, sockets[0]);
    if (result == 0) result = receive(sockets[1]);
    for (const int socket : sockets) close(socket);
    return result;
  }

  void close(long descriptor) const {
    if (call_({SYS_close, {static_cast<std::uint64_t>(descriptor)}}) != 0) fail("a descriptor cannot be closed in it");
  }

 private:
  long send(pid_t process, int its_socket) {
    constexpr long kPidfdOpen = 434;
    constexpr long kPidfdGetfd = 438;
    const Descriptor handle(static_cast<int>(::syscall(kPidfdOpen, process, 0)));
    if (!handle) return -errno;
    const Descriptor socket(static_cast<int>(::syscall(kPidfdGetfd, handle.get(), its_socket, 0)));
    if (!socket) return -errno;
    const Descriptor sent(file_.path(), O_RDONLY);
    const int number = sent.get();
    cmsghdr* header = point_message_at(arguments_.control.data());
    header->cmsg_len = CMSG_LEN(sizeof number);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
    return ::sendmsg(socket.get(), &arguments_.message, MSG_DONTWAIT) == 0 ? 0 : -errno;
  }

  long receive(int its_socket) {
    arguments_.control = {};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's.
    cmsghdr* header = point_message_at(reinterpret_cast<void*>(place_.start + offsetof(Arguments, control)));
    if (!memory_.write({place_}, &arguments_)) return -EFAULT;
    const long received = call_({SYS_recvmsg,
                                 {static_cast<std::uint64_t>(its_socket), place_.start + offsetof(Arguments, message),
                                  MSG_DONTWAIT | MSG_CMSG_CLOEXEC}});
    if (received < 0) return received;
    if (!memory_.read({place_}, &arguments_)) fail("its memory cannot be read");
    int number = -EMFILE;
    if (header->cmsg_type == SCM_RIGHTS) std::memcpy(&number, CMSG_DATA(header), sizeof number);
    return number;
  }

  /// Returns our own copy of the control data.
  cmsghdr* point_message_at(void* control) {
    arguments_.message.msg_control = control;
    arguments_.message.msg_controllen = arguments_.control.size();
    return reinterpret_cast<cmsghdr*>(arguments_.control.data());
  }

  const PagingFile& file_;
  const ProcessMemory& memory_;
  const RemoteCall& call_;
  Arguments arguments_;
  Range place_;
};

}  // namespace

long hand_over(const PagingFile& file, pid_t process, pid_t thread, const ProcessMemory& memory,
               const RemoteCall& call) {
  const long place =
      call({SYS_mmap, {0, sizeof(Arguments), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0ULL}});
  if (place < 0) return place;
  Handover handover(file, memory, call, place);
  // In a sandbox, the path may lead elsewhere.
  const auto checked = [&](long number) {
    if (number < 0 || file.is_at(text("/proc/{}/fd/{}", thread, number))) return number;
    handover.close(number);
    return long{-ENOENT};
  };
  long number = checked(handover.by_path());
  if (number < 0) number = checked(handover.by_socket(process));
  if (call({SYS_munmap, {static_cast<std::uint64_t>(place), sizeof(Arguments)}}) != 0) fail("munmap failed in it");
  return number;
}

}  // namespace memninja
