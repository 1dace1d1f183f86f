// without-syscall [--succeed] NUMBER[:LOW:HIGH] PROGRAM...: runs PROGRAM as on a kernel that lacks that system call, or
// lacks it when its second argument is from LOW to HIGH. With `--succeed`, the call does nothing and returns 0.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const bool succeeds = std::string_view(argv[1]) == "--succeed";
  if (succeeds) ++argv;
  unsigned number = 0;
  unsigned low = 0;
  unsigned high = ~0U;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): only tests call it.
  if (std::sscanf(argv[1], "%u:%u:%u", &number, &low, &high) < 1) return 2;
  std::array<sock_filter, 7> steps = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, low, 0, 2),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, high, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (succeeds ? 0 : ENOSYS)),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 2;
  execvp(argv[2], argv + 2);
  return 127;
}
