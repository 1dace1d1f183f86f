#include "memninja/toolchain/command.hpp"

#include <set>
#include <span>

#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"
#include "memninja/toolchain/shell_words.hpp"

namespace memninja {

namespace {

using Words = std::span<const ShellWord>;

Driver driver_of_plain_name(std::string_view name) {
  if (name == "nvcc") return Driver::kNvcc;
  if (is_one_of(name, {"gcc", "g++", "cc", "c++", "gfortran", "f95", "gccgo", "gdc", "mpicc", "mpicxx", "mpic++",
                       "mpif90", "mpifort"}))
    return Driver::kGcc;
  if (is_one_of(name, {"clang", "clang++", "hipcc", "amdclang", "amdclang++", "icx", "icpx", "flang", "flang-new",
                       "emcc", "em++", "armclang"}))
    return Driver::kClang;
  if (is_one_of(name, {"cl", "clang-cl"})) return Driver::kMsvc;
  if (is_one_of(name, {"ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "ld64.lld", "lld", "mold", "lld-link",
                       "link.exe", "nvlink"}))
    return Driver::kLinker;
  if (is_one_of(name, {"rustc", "swiftc", "icc", "icpc", "ifort", "ifx", "nvc", "nvc++", "nvfortran", "ptxas", "ldc2"}))
    return Driver::kOtherCompiler;
  return Driver::kNone;
}

/// Sees through `aarch64-linux-gnu-g++-12`, `x86_64-w64-mingw32-gcc-posix` and `cl.exe`.
Driver driver_named(std::string_view program) {
  const std::string lower = lower_case(program.substr(program.find_last_of("/\\") + 1));
  std::string_view name = lower;
  if (name.ends_with(".exe") && name != "link.exe") name.remove_suffix(4);
  if (ends_with_any(name, {"-posix", "-win32"})) name.remove_suffix(6);
  if (const std::size_t end = name.find_last_not_of("0123456789.-"); end != std::string_view::npos)
    name = name.substr(0, end + 1);
  if (const Driver driver = driver_of_plain_name(name); driver != Driver::kNone) return driver;
  // Only a target's name comes before the dash in `arm-none-eabi-gcc`; `run-cc` and `check-ld` are scripts.
  const std::size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return Driver::kNone;
  const std::string_view last = name.substr(dash + 1);
  const bool has_target =
      name.find('-') < dash || is_one_of(last, {"gcc", "g++", "c++", "clang", "clang++", "gfortran"});
  return has_target ? driver_of_plain_name(last) : Driver::kNone;
}

bool is_assignment(std::string_view word) {
  const std::size_t equals = word.find('=');
  return equals != std::string_view::npos && equals > 0 && word.find_first_of("/-") > equals;
}

/// Programs that run the rest of their arguments as a command.
bool is_wrapper(std::string_view name) {
  return is_compiler_cache(name) ||
         is_one_of(name,
                   {"distcc",  "icecc",  "pump",  "gomacc",  "rewrapper", "env",   "exec", "time", "nice", "ionice",
                    "timeout", "stdbuf", "flock", "command", "taskset",   "xcrun", "wine", "{",    "then", "do"});
}

/// Whether a wrapper's option has a word of its own after it.
bool has_operand(std::string_view wrapper, std::string_view option) {
  return (wrapper == "env" && is_one_of(option, {"-u", "-C"})) ||
         (wrapper == "time" && is_one_of(option, {"-o", "-f"})) || (wrapper == "timeout" && option == "-s") ||
         (wrapper == "stdbuf" && is_one_of(option, {"-i", "-o", "-e"}));
}

bool is_source(std::string_view word) {
  return !word.starts_with('-') &&
         ends_with_any(word, {".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip",   ".m", ".mm",  ".cppm", ".ixx",
                              ".f", ".F",  ".f90", ".F90", ".s",   ".S", ".rs", ".swift", ".d", ".ptx", ".ii"});
}

/// Flags whose next word is a path or a name.
bool takes_operand(std::string_view flag) {
  return is_one_of(flag, {"-o", "-MF", "-MT", "-MQ", "-I", "-D", "-U", "-L", "-include", "-isystem", "-iquote",
                          "-isysroot", "-ccbin", "--dependency-output", "--output-file", "--options-file", ">", "2>"});
}

bool shapes_memory(std::string_view flag) {
  if (flag.find('/') != std::string_view::npos || contains(flag, "color") || flag.starts_with("-frandom-seed"))
    return false;
  return starts_with_any(flag, {"-O",
                                "-g",
                                "-G",
                                "-f",
                                "-m",
                                "-std",
                                "--std",
                                "-arch",
                                "--gpu-",
                                "--generate-code",
                                "arch=",
                                "sm_",
                                "compute_",
                                "--offload-arch",
                                "--cuda-gpu-arch",
                                "--target",
                                "-rdc",
                                "-dc",
                                "-dlto",
                                "-dlink",
                                "--split-compile",
                                "-lineinfo",
                                "-shared",
                                "-static"});
}

/// Reads nvcc's thread count and architectures.
void read_nvcc_flags(Words words, bool in_command, CommandInfo& info, std::set<std::string>& architectures) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view flag = words[i].value;
    if (const std::size_t at = flag.find("arch="); at != std::string_view::npos && contains(flag, "code=")) {
      architectures.emplace(flag.substr(at, flag.find(',', at) - at));
    } else if (flag == "all" || flag == "all-major" ||
               ends_with_any(flag, {"arch=all", "arch=all-major", "architecture=all", "architecture=all-major"})) {
      info.architectures = flag.ends_with("major") ? 6 : 12;
    }
    if (is_one_of(flag, {"-Xcompiler", "-Xlinker", "-Xptxas", "--compiler-options"})) ++i;
    const bool separate = is_one_of(flag, {"--threads", "-t"}) && i + 1 < words.size();
    if (!separate && !starts_with_any(flag, {"--threads=", "-t"})) continue;
    const ShellWord& holder = words[separate ? ++i : i];
    const std::size_t skip = separate ? 0 : flag.find('=') != std::string_view::npos ? flag.find('=') + 1 : 2;
    const auto threads = parse_number<int>(std::string_view(holder.value).substr(skip));
    if (!threads || *threads < 0 || (!separate && skip > 3 && !flag.starts_with("--"))) continue;
    info.threads = *threads;
    if (in_command && holder.size == holder.value.size()) {
      info.thread_values.push_back({holder.offset + skip, holder.size - skip});
    } else {
      info.threads_elsewhere = true;
    }
  }
}

void read_nvcc(Words words, bool in_command, const NvccEnvironment& nvcc, CommandInfo& info) {
  std::set<std::string> architectures;
  for (const auto& flags : split_shell_line(nvcc.prepended)) read_nvcc_flags(flags, false, info, architectures);
  read_nvcc_flags(words, in_command, info, architectures);
  for (const auto& flags : split_shell_line(nvcc.appended)) read_nvcc_flags(flags, false, info, architectures);
  info.architectures = std::max(info.architectures, static_cast<int>(architectures.size()));
}

void read_arguments(Words words, CommandInfo& info) {
  bool compiles_only = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i].value;
    if (takes_operand(word)) {
      ++i;
    } else if (is_one_of(word, {"-c", "/c", "-S", "-E", "-dc", "--compile", "-ptx", "-cubin", "-fatbin"})) {
      compiles_only = true;
    } else if (shapes_memory(word)) {
      info.shape.append(word).append(" ");
    } else if (info.source.empty() && is_source(word)) {
      info.source = word;
    }
  }
  info.links = !compiles_only && info.source.empty();
}

/// Steps over wrappers and their options, noting what they mean for memory.
Words skip_wrappers(Words words, CommandInfo& info) {
  bool wrapped = false;
  std::string_view wrapper;
  // `flock` and `cmake -E chdir` name a path before the command.
  bool awaits_path = false;
  for (; !words.empty(); words = words.subspan(1)) {
    const std::string_view word = words.front().value;
    const std::string_view name = file_name(word);
    const bool cmake_launcher =
        name == "cmake" && words.size() > 2 &&
        is_one_of(words[2].value, {"env", "time", "chdir", "__run_co_compile", "vs_link_exe", "vs_link_dll"});
    if (cmake_launcher) {
      words = words.subspan(2);
      awaits_path = words.front().value == "chdir";
    } else if (awaits_path && !word.starts_with('-') && !parse_number<int>(word)) {
      awaits_path = false;
    } else if (has_operand(wrapper, word) && words.size() > 1) {
      words = words.subspan(1);
    } else if (is_wrapper(name)) {
      wrapper = name;
      awaits_path = name == "flock";
      info.cached = info.cached || is_compiler_cache(name);
      info.in_daemon = info.in_daemon || name == "sccache";
      info.remote = info.remote || is_one_of(name, {"distcc", "icecc", "pump", "gomacc", "rewrapper"});
    } else if (!is_assignment(word) && !(wrapped && (word.empty() || word[0] == '-' || is_digit(word[0])))) {
      break;
    }
    wrapped = true;
  }
  return words;
}

bool runs_script(Words words) {
  return words.size() > 2 && is_one_of(file_name(words[0].value), {"sh", "bash", "dash"}) &&
         words[1].value.starts_with('-') && words[1].value.ends_with('c');
}

/// The script is the command itself, or one that the command hands to a shell.
void read_script(std::string_view script, bool is_command, const NvccEnvironment& nvcc, CommandInfo& info) {
  for (const auto& simple : split_shell_line(script)) {
    const Words words = skip_wrappers(simple, info);
    if (words.empty()) continue;
    if (is_command && runs_script(words)) {
      read_script(words[2].value, false, nvcc, info);
      continue;
    }
    const std::string& program = words.front().value;
    if (program == "ulimit") info.sets_ulimit = true;
    if (is_one_of(program, {":", "cd", "ulimit", "export", "set"})) continue;
    if (info.program.empty()) info.program = program;
    const Driver driver = driver_named(program);
    if (driver == Driver::kNone && info.is_compiler()) info.has_later_steps = true;
    if (driver == Driver::kNone || (info.is_compiler() && driver != Driver::kNvcc)) continue;
    info.driver = driver;
    info.program = program;
    read_arguments(words.subspan(1), info);
    if (driver == Driver::kNvcc) read_nvcc(words.subspan(1), is_command, nvcc, info);
  }
}

}  // namespace

bool is_compiler_cache(std::string_view name) { return is_one_of(name, {"ccache", "sccache", "buildcache"}); }

std::string CommandInfo::family() const { return text("{} {} {} {}", program, links, remote, shape); }

int CommandInfo::lanes(int cores) const {
  if (driver != Driver::kNvcc || links) return 1;
  const int asked = threads == 0 ? cores : threads;
  // A command that names no architectures may have them in an options file.
  return std::clamp(asked, 1, architectures > 1 || contains_any(shape, {"sm_", "compute_"}) ? architectures : 64);
}

CommandInfo read_command(std::string_view command, const NvccEnvironment& nvcc) {
  CommandInfo info;
  read_script(command, true, nvcc, info);
  return info;
}

std::string with_threads(std::string_view command, const CommandInfo& info, int threads) {
  std::string changed(command);
  for (auto place = info.thread_values.rbegin(); place != info.thread_values.rend(); ++place) {
    changed.replace(place->offset, place->size, std::to_string(threads));
  }
  // The last value wins. This way costs a warning about the redefinition, so it is not the first choice.
  if (!info.threads_elsewhere) return changed;
  return text("export NVCC_APPEND_FLAGS=\"$NVCC_APPEND_FLAGS --threads {}\"; {}", threads, changed);
}

Bytes first_guess(const CommandInfo& info, int lanes, Bytes source_size) {
  constexpr Bytes kBytesPerSourceByte = 20;
  if (!info.is_compiler()) return 2 * kMiB;
  if (info.remote) return 16 * kMiB;
  const bool is_c = ends_with_any(info.source, {".c", ".s", ".S"});
  const Bytes base = info.links || is_c ? 24 * kMiB : info.driver == Driver::kNvcc ? 96 * kMiB : 48 * kMiB;
  return lanes * (base + std::min(kBytesPerSourceByte * source_size, 512 * kMiB));
}

}  // namespace memninja
