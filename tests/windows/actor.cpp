// Plays a compiler or any other program. It acts on each argument of the form `VERB=VALUE` in turn, and ignores the
// rest. Without arguments, as sccache starts its daemon, it takes one from ACTOR_ALONE.

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace {

using Text = const std::string&;

void append(Text path, Text words) { std::ofstream(path, std::ios::app | std::ios::binary) << words; }
bool exists(Text path) { return GetFileAttributesA(path.c_str()) != INVALID_FILE_ATTRIBUTES; }

HANDLE start(std::string command, bool is_daemon) {
  STARTUPINFOA startup{};
  startup.cb = sizeof startup;
  PROCESS_INFORMATION started{};
  if (!CreateProcessA(nullptr, command.data(), nullptr, nullptr, !is_daemon, is_daemon ? DETACHED_PROCESS : 0, nullptr,
                      nullptr, &startup, &started))
    std::exit(99);
  return started.hProcess;
}

void run(Text command) {
  HANDLE process = start(command, false);
  WaitForSingleObject(process, INFINITE);
  DWORD code = 0;
  GetExitCodeProcess(process, &code);
  if (code != 0) ExitProcess(code);
}

// Many short sleeps, so that time spent suspended is not progress.
void rest(int milliseconds) {
  for (; milliseconds > 0; milliseconds -= 10) Sleep(10);
}

void grow(Text mebibytes) {
  constexpr std::size_t kSize = 1 << 20;
  for (int left = std::stoi(mebibytes); left > 0; --left) {
    std::fill_n(static_cast<char*>(VirtualAlloc(nullptr, kSize, MEM_COMMIT, PAGE_READWRITE)), kSize, 1);
    Sleep(4);
  }
}

/// It gives up after a minute, so that a failed test leaves nothing running.
void until_exists(Text path, const std::function<void()>& meanwhile) {
  for (int left = 6000; left > 0 && !exists(path); --left, Sleep(10)) meanwhile();
}

int take_all_tokens(HANDLE semaphore) {
  int count = 0;
  while (WaitForSingleObject(semaphore, 0) == WAIT_OBJECT_0) ++count;
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  _setmode(_fileno(stdout), _O_BINARY);
  std::cout << std::unitbuf;
  bool is_skipping = false;
  HANDLE semaphore = nullptr;
  const std::map<std::string, std::function<void(Text)>> verbs = {
      {"say", [](Text words) { std::cout << words << "\r\n"; }},
      {"show", [](Text path) { std::cout << std::ifstream(path, std::ios::binary).rdbuf(); }},
      {"line", [](Text) { std::cout << GetCommandLineA() << "\r\n"; }},
      {"variable",
       [](Text name) { std::cout << (std::getenv(name.c_str()) ? std::getenv(name.c_str()) : "unset") << "\r\n"; }},
      // Adds a dot, so a file's size counts how often this happened.
      {"mark", [](Text path) { append(path, "."); }},
      // Copies the file that the last argument names.
      {"copy-to", [&](Text path) { CopyFileA(argv[argc - 1], path.c_str(), FALSE); }},
      {"await", [](Text path) { until_exists(path, [] {}); }},
      {"beat", [](Text path) { until_exists("stop", [&] { append(path, "."); }); }},
      {"sleep", [](Text time) { rest(std::stoi(time)); }},
      {"grow", grow},
      {"set",
       [](Text setting) {
         SetEnvironmentVariableA(setting.substr(0, setting.find('=')).c_str(), &setting[setting.find('=') + 1]);
       }},
      {"run", run},
      {"daemon", [](Text command) { start(command, true); }},
      {"exit", [](Text code) { ExitProcess(std::stoul(code, nullptr, 0)); }},
      // Only the first run acts on what lies between `first=MARK` and `then=`.
      {"first",
       [&](Text path) {
         is_skipping = exists(path);
         append(path, ".");
       }},
      {"tokens", [&](Text count) { semaphore = CreateSemaphoreA(nullptr, std::stoi(count), 100, "tokens"); }},
      {"count", [&](Text) { std::cout << take_all_tokens(semaphore) << " tokens\r\n"; }},
      // Fails if another process is between its `enter` and `leave`.
      {"enter",
       [](Text path) {
         if (!CreateDirectoryA(path.c_str(), nullptr)) std::exit(98);
       }},
      {"leave", [](Text path) { RemoveDirectoryA(path.c_str()); }},
  };
  std::vector<std::string> words(argv + 1, argv + argc);
  if (const char* alone = std::getenv("ACTOR_ALONE"); alone != nullptr && words.empty()) words = {alone};
  for (Text word : words) {
    is_skipping = is_skipping && word != "then=";
    const std::size_t equals = word.find('=');
    const auto verb = verbs.find(word.substr(0, equals));
    if (!is_skipping && equals != std::string::npos && verb != verbs.end()) verb->second(word.substr(equals + 1));
  }
}
