// Holds real memory and burns no CPU. Under the name `c++` or `nvcc`, memninja takes it for that compiler.
//
//   hog MIB RISE_MS HOLD_MS [-o OUTPUT] [other words]
//
// It grows to MIB. The output says `partial` until the end. Each start is noted in `starts`.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const auto value_of = [&](const char* option, const char* otherwise) {
    const auto found = std::find(words.begin(), words.end() - 1, option);
    return found == words.end() - 1 ? std::string(otherwise) : found[1];
  };
  const std::string output = value_of("-o", "/dev/null");
  const int mib = std::stoi(words.at(1));
  std::ofstream("starts", std::ios::app) << output + "\n";
  std::ofstream(output) << "partial";

  // Many short sleeps, so that time spent stopped is not progress.
  constexpr std::chrono::milliseconds kTick(5);
  const int rising_ticks = std::max(std::stoi(words.at(2)) / 5, 1);
  for (int tick = 1, held = 0; tick <= rising_ticks + std::stoi(words.at(3)) / 5; ++tick) {
    for (; held < mib * std::min(tick, rising_ticks) / rising_ticks; ++held) {
      if (mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
          MAP_FAILED)
        return 2;
    }
    std::this_thread::sleep_for(kTick);
  }
  return std::ofstream(output) << "done" ? 0 : 2;
}
