// Tells whether a command failed for lack of memory.
//
// No single sign is enough. The status varies with the driver, GCC translates its messages, and an ordinary diagnostic
// can quote any words from the source. So each line is first sorted by who speaks: the driver about one of its
// programs, or the compiler about the user's code. One error of the second kind makes the failure a real one.
#include "memninja/toolchain/failure_cause.hpp"

#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

enum class LineKind {
  kNothing,
  kKilled,
  /// A shell says that a program was killed, but not which.
  kKilledInShell,
  kRefused,
  kNoProcess,
  kUnclearCrash,
  kRealError,
  /// With `-pipe`, the assembler also complains about the half line that a dying compiler leaves it.
  kPipedAssemblyError,
};

/// The program named at the start of a line such as `g++: fatal error: ...`; empty if the line starts otherwise.
std::string_view speaker_of(std::string_view line) {
  if (line.size() > 2 && is_letter(line[0]) && starts_with_any(line.substr(1), {":\\", ":/"}))
    line = line.substr(line.find_last_of("/\\", line.find(": ")) + 1);
  const std::size_t end = line.find_first_of(": ");
  if (end == std::string_view::npos || end + 1 >= line.size()) return {};
  return line[end] == ' ' || line[end + 1] == ' ' ? file_name(line.substr(0, end)) : std::string_view();
}

/// Whether it starts with a place in a source file: `a.cpp:3:` or `a.cu(3)`.
bool names_a_place(std::string_view line) {
  for (std::size_t at = line.find_first_of(":("); at != std::string_view::npos && at + 1 < line.size();
       at = line.find_first_of(":(", at + 1)) {
    if (at > 0 && is_digit(line[at + 1])) return true;
    if (line[at] == ':' && line[at + 1] == ' ') break;
  }
  return false;
}

bool has_word(std::string_view line, std::initializer_list<std::string_view> wanted) {
  const auto words = split(line, " \t[]().,'");
  return std::ranges::any_of(words, [&](std::string_view word) { return is_one_of(word, wanted); });
}

/// What a shell prints when its child is killed: dash the bare word, bash a line number and the command too.
bool is_shell_report(std::string_view line) {
  if (is_one_of(line, {"Killed", "Terminated"})) return true;
  return ends_with_any(speaker_of(line), {"sh"}) && contains(line, ": line ") &&
         has_word(line, {"Killed", "Terminated"});
}

bool says_out_of_memory(std::string_view words) {
  return contains_any(words, {"out of memory", "memory exhausted", "Cannot allocate memory",
                              "Memory allocation failure", "std::bad_alloc", "paging file is too small", "(0x5AF)"});
}

/// A compiler's bug can make it ask for a size that has overflowed. No machine has that much.
bool asks_for_impossible_size(std::string_view line) {
  constexpr std::size_t kDigitsOfPetabyte = 16;
  return std::ranges::any_of(split(line, " "), [](std::string_view word) {
    return word.size() >= kDigitsOfPetabyte && std::ranges::all_of(word, is_digit);
  });
}

/// What the status of a program that Windows ended says.
LineKind read_windows_status(std::uint32_t status) {
  switch (status) {
    case 0xC0000017:  // No memory.
    case 0xC000012D:  // The commit limit.
      return LineKind::kRefused;
    case 0xC0000005:  // An access violation, as through the null pointer of a failed allocation.
    case 0xC0000142:  // A library could not start.
    case 0xC0000409:  // abort().
    case 0xE06D7363:  // An uncaught C++ exception.
      return LineKind::kUnclearCrash;
    default: return LineKind::kNothing;
  }
}

/// The code in a line such as `a.cpp(3): erreur C2398 : ...` or `LINK : fatal error LNK1102: ...`; empty if it has
/// none. MSVC translates all the rest. The colon after the code may be a wide one or follow a no-break space, in any
/// code page.
std::string_view msvc_code_in(std::string_view line) {
  const std::size_t place_end = line.find(": ");
  if (place_end == std::string_view::npos) return {};
  line.remove_prefix(place_end + 2);
  // The severity has one word or two.
  for (int words = 0; words < 2 && !take_until(line, ' ').ends_with(':'); ++words) {
    const std::size_t letters = line.starts_with("LNK") ? 3 : starts_with_any(line, {"C", "D"}) ? 1 : 0;
    const std::size_t size = letters + 4;
    if (letters == 0 || line.find_first_not_of("0123456789", letters) != size) continue;
    if (starts_with_any(line.substr(size), {":", " :"}) || static_cast<unsigned char>(line[size]) > 127)
      return line.substr(0, size);
  }
  return {};
}

/// Returns nothing for a line with no code, and for a warning, which an option can make an error.
std::optional<LineKind> read_msvc_code(std::string_view line) {
  const std::string_view code = msvc_code_in(line);
  if (is_one_of(code, {"C1002", "C1060", "C1076", "C3859", "LNK1102"})) return LineKind::kRefused;
  // These only say that code generation, or a child under /MP, has failed.
  if (is_one_of(code, {"LNK1257", "D8040"})) return LineKind::kNothing;
  if (starts_with_any(code, {"C1", "C2", "C3", "C7", "D8", "LNK1", "LNK2"})) return LineKind::kRealError;
  return std::nullopt;
}

LineKind read_diagnostic(std::string_view line) {
  if (ends_with_any(line, {": catastrophic error: out of memory", ": catastrophic error : out of memory"}))
    return LineKind::kRefused;
  // Only the word after the place is the severity. Paths, types and warnings may all say `error`.
  const std::size_t place_end = line.find(": ");
  const std::string verdict = place_end == std::string_view::npos ? "" : lower_case(trim(line.substr(place_end + 1)));
  const bool is_error = starts_with_any(verdict, {"error", "fatal error", "catastrophic error",
                                                  "internal compiler error", "sorry,", "undefined reference"});
  return is_error ? LineKind::kRealError : LineKind::kNothing;
}

/// GCC's driver names the program that a signal ended, in any language. Only the signal's name tells which it was.
LineKind read_gcc_signal(std::string_view line) {
  if (contains_any(line, {"Segmentation", "Aborted", "Illegal", "Bus error", "Floating", "size limit", "time limit",
                          "Broken pipe"}))
    return LineKind::kNothing;
  if (contains_any(line, {"Killed", "Terminated"})) return LineKind::kKilled;
  // Any signal but KILL, TERM, INT and QUIT is reported as an internal error, with a request for a bug report.
  const bool internal = contains_any(lower_case(line), {"intern", "内部", "внутрен"});
  return !internal &&
                 contains_any(lower_case(line), {"signal", "señal", "segnale", "sinal", "сигнал", "信号", "シグナル"})
             ? LineKind::kKilled
             : LineKind::kNothing;
}

LineKind read_tool_line(std::string_view line) {
  const std::string_view speaker = speaker_of(line);
  if (contains_any(line, {"undefined reference", "undefined symbol", "multiple definition", "duplicate symbol",
                          ": cannot find "}))
    return LineKind::kRealError;
  if (!speaker.empty() && ends_with_any(line, {"Cannot fork", "fork: Resource temporarily unavailable",
                                               "posix_spawn: Resource temporarily unavailable",
                                               "posix_spawn failed: Resource temporarily unavailable"}))
    return LineKind::kNoProcess;
  constexpr std::string_view kStatusOfNvccStep = "died with status 0x";
  if (const std::size_t at = line.find(kStatusOfNvccStep); at != std::string_view::npos)
    return read_windows_status(leading_number<std::uint32_t>(line.substr(at + kStatusOfNvccStep.size()), 16));
  if (speaker == "collect2" && has_word(line, {"9", "15"}) && contains(line, "[")) return LineKind::kKilled;
  if (ends_with_any(line, {"unable to execute command: Killed", "unable to execute command: Terminated"}))
    return LineKind::kKilled;
  if (contains_any(line, {"died due to signal", "killed by signal", "(signal: "}))
    return has_word(line, {"9", "15"}) ? LineKind::kKilled : LineKind::kRealError;
  if (line.starts_with("ptxas error")) return LineKind::kRealError;
  // CMake runs clang-tidy and its like before the compiler.
  if (line.starts_with("Error running '") && ends_with_any(line, {": Subprocess killed", ": Subprocess terminated"}))
    return LineKind::kKilled;
  if (!speaker.empty() && says_out_of_memory(line))
    return asks_for_impossible_size(line) ? LineKind::kRealError : LineKind::kRefused;
  if (line.starts_with("terminate called") && contains(line, "std::bad_alloc")) return LineKind::kRefused;
  const bool names_back_end = std::ranges::any_of(split(line, " ()"), is_back_end);
  return driver_named(speaker) == Driver::kGcc && names_back_end ? read_gcc_signal(line) : LineKind::kNothing;
}

LineKind read_line(std::string_view line) {
  // A thread that could not get its stack.
  if (line == "  what():  Resource temporarily unavailable") return LineKind::kRefused;
  if (line.empty() || line.front() == ' ' || line.front() == '\t' || (is_digit(line.front()) && contains(line, ".\t")))
    return LineKind::kNothing;
  if (is_shell_report(line)) return LineKind::kKilledInShell;
  if (line.starts_with("{standard input}:"))
    return read_diagnostic(line) == LineKind::kRealError ? LineKind::kPipedAssemblyError : LineKind::kNothing;
  if (const std::optional<LineKind> kind = read_msvc_code(line)) return *kind;
  return names_a_place(line) ? read_diagnostic(line) : read_tool_line(line);
}

/// Whether a compiler or linker is the likely author of the line.
bool is_from_toolchain(std::string_view line) {
  const std::string_view speaker = speaker_of(line);
  return names_a_place(line) || is_compiler(speaker) ||
         is_one_of(speaker, {"virtual", "LLVM", "LINK", "c1", "c1xx", "c2"});
}

struct Evidence {
  bool killed = false;
  bool killed_in_shell = false;
  bool piped_assembly_error = false;
  bool refused = false;
  bool refused_in_toolchain = false;
  bool no_process = false;
  bool unclear_crash = false;
  bool real_error = false;
};

Evidence read_output(std::string_view output) {
  Evidence evidence;
  bool after_diagnostic = false;
  while (!output.empty()) {
    std::string_view line = take_until(output, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    // clang quotes the source line without indenting it, and follows it with a caret.
    const bool is_quotation = after_diagnostic && contains(output.substr(0, output.find('\n')), "^");
    const LineKind kind = is_quotation ? LineKind::kNothing : read_line(line);
    after_diagnostic = names_a_place(line);
    evidence.killed = evidence.killed || kind == LineKind::kKilled;
    evidence.killed_in_shell = evidence.killed_in_shell || kind == LineKind::kKilledInShell;
    evidence.piped_assembly_error = evidence.piped_assembly_error || kind == LineKind::kPipedAssemblyError;
    evidence.refused = evidence.refused || kind == LineKind::kRefused;
    evidence.refused_in_toolchain =
        evidence.refused_in_toolchain || (kind == LineKind::kRefused && is_from_toolchain(line));
    evidence.no_process = evidence.no_process || kind == LineKind::kNoProcess;
    evidence.unclear_crash = evidence.unclear_crash || kind == LineKind::kUnclearCrash;
    evidence.real_error = evidence.real_error || kind == LineKind::kRealError;
  }
  return evidence;
}

/// Deaths that leave no word of a signal.
bool died_silently(const CommandInfo& command, const ExitStatus& status, std::string_view output) {
  // ccache gives 255 when its compiler dies by a signal; so does `nvcc --threads`.
  if (output.empty()) return status.code == 255 && (command.cached || command.driver != Driver::kGcc);
  // nvcc's front ends catch a request to end, and mold's parent process hides it.
  if (command.driver == Driver::kNvcc)
    return output == "Compilation terminated." || output.ends_with("\n\nCompilation terminated.");
  return output == "collect2: error: ld returned 1 exit status";
}

}  // namespace

std::string first_error(std::string_view output, const ExitStatus& status) {
  const std::string plain = strip_escape_codes(output);
  const auto lines = split(plain, "\r\n");
  auto found =
      std::ranges::find_if(lines, [](std::string_view line) { return read_line(line) == LineKind::kRealError; });
  if (found == lines.end())
    found = std::ranges::find_if(
        lines, [](std::string_view line) { return contains_any(lower_case(line), {"error", "fatal"}); });
  if (lines.empty())
    return text("its command printed nothing and ended with code {}", static_cast<unsigned>(status.code));
  return std::string(trim(found != lines.end() ? *found : lines.back()).substr(0, 1000));
}

FailureCause find_failure_cause(const CommandInfo& command, const ExitStatus& status, std::string_view output,
                                bool kernel_killed) {
  const std::string plain = strip_escape_codes(output);
  const Evidence evidence = read_output(plain);
  if (evidence.real_error) return FailureCause::kOwnFault;
  // The kernel's count does not say who was killed, so the command must also look like the victim.
  const bool looks_killed = status.was_killed() || evidence.killed || evidence.killed_in_shell;
  if (kernel_killed && (looks_killed || contains(plain, "SIGKILL"))) return FailureCause::kKilled;
  if (!command.is_compiler()) return FailureCause::kOwnFault;
  if (evidence.no_process && command.is_plain()) return FailureCause::kNoProcess;
  if (command.is_plain() ? evidence.refused : evidence.refused_in_toolchain) return FailureCause::kRefused;
  if (evidence.killed && !command.has_time_limit) return FailureCause::kKilled;
  // The status and the shell's words may be those of another step, or of `timeout`.
  if (!command.is_plain() || command.has_time_limit || evidence.piped_assembly_error) return FailureCause::kOwnFault;
  const LineKind by_status = read_windows_status(static_cast<std::uint32_t>(status.code));
  if (by_status == LineKind::kRefused) return FailureCause::kRefused;
  if (by_status == LineKind::kUnclearCrash || evidence.unclear_crash) return FailureCause::kUnclear;
  const bool killed = looks_killed || status.was_terminated() || died_silently(command, status, trim(plain));
  return killed || (kernel_killed && trim(plain).empty()) ? FailureCause::kKilled : FailureCause::kOwnFault;
}

}  // namespace memninja
