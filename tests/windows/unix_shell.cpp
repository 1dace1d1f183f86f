// Under Wine, runs the rest of its command line with the machine's own /bin/sh. That lets ninja.exe play the
// conformance cases, whose commands need a POSIX shell.

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <string>

int main() {
  using Spawn = LONG(WINAPI*)(const char* const* arguments, int waits);
  // NOLINTBEGIN(bugprone-casting-through-void): GCC warns of a direct cast between function types.
  const auto spawn = reinterpret_cast<Spawn>(
      reinterpret_cast<void*>(GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp")));
  // NOLINTEND(bugprone-casting-through-void)
  // A Linux program cannot write to a pipe of Wine's, so its output goes through a file.
  const std::string output = std::getenv("UNIX_SHELL_FOLDER") + ("/output-" + std::to_string(GetCurrentProcessId()));
  const char* line = std::strchr(GetCommandLineA(), ' ');
  const std::array<const char*, 6> arguments = {
      "/bin/sh", "-c", "/bin/sh -c \"$1\" >\"$0\" 2>&1", output.c_str(), line != nullptr ? line : "", nullptr};
  const LONG code = spawn(arguments.data(), 1);
  _setmode(_fileno(stdout), _O_BINARY);
  std::cout << std::ifstream("Z:" + output, std::ios::binary).rdbuf();
  return code;
}
