// No single sign is enough. The status varies with the driver, GCC translates its messages, and an ordinary diagnostic
// can quote any words from the source. So each line is first sorted by who speaks: the driver about one of its
// programs, or the compiler about the user's code. One error of the second kind makes the failure a real one.
#include "memninja/toolchain/failure_cause.hpp"

#include "memninja/base/format.hpp"
#include "memninja/base/path.hpp"
#include "memninja/base/strings.hpp"

namespace memninja {

namespace {

enum class Sign { kNothing, kKilled, kRefused, kRealError };

/// The program named at the start of a line such as `g++: fatal error: ...`; empty if the line starts otherwise.
std::string_view speaker_of(std::string_view line) {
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
                              "Memory allocation failure", "std::bad_alloc"});
}

Sign read_diagnostic(std::string_view line) {
  if (contains_any(line, {": fatal error C1060:", ": fatal error C1002:", ": fatal error C1076:"}) ||
      line.ends_with(": catastrophic error: out of memory"))
    return Sign::kRefused;
  // Only the word after the place is the severity. Paths, types and warnings may all say `error`.
  const std::size_t place_end = line.find(": ");
  const std::string verdict = place_end == std::string_view::npos ? "" : lower_case(trim(line.substr(place_end + 1)));
  const bool is_error = starts_with_any(verdict, {"error", "fatal error", "catastrophic error",
                                                  "internal compiler error", "sorry,", "undefined reference"});
  return is_error ? Sign::kRealError : Sign::kNothing;
}

/// GCC's driver names the program that a signal ended, in any language. Only the signal's name tells which it was.
Sign read_gcc_signal(std::string_view line) {
  if (contains_any(line, {"Segmentation", "Aborted", "Illegal", "Bus error", "Floating", "size limit", "time limit",
                          "Broken pipe"}))
    return Sign::kNothing;
  if (contains_any(line, {"Killed", "Terminated"})) return Sign::kKilled;
  // Any signal but KILL, TERM, INT and QUIT is reported as an internal error, with a request for a bug report.
  const bool internal = contains_any(lower_case(line), {"intern", "内部", "внутрен"});
  return !internal &&
                 contains_any(lower_case(line), {"signal", "señal", "segnale", "sinal", "сигнал", "信号", "シグナル"})
             ? Sign::kKilled
             : Sign::kNothing;
}

Sign read_tool_line(std::string_view line) {
  const std::string_view speaker = speaker_of(line);
  if (contains_any(line, {"undefined reference", "undefined symbol", "multiple definition", "duplicate symbol",
                          "cannot find -l"}))
    return Sign::kRealError;
  if (contains(line, "error LNK") || contains(line, "error C1")) {
    return contains_any(line, {"LNK1102", "C1060", "C1002", "C1076"}) ? Sign::kRefused : Sign::kRealError;
  }
  if (speaker == "collect2" && has_word(line, {"9", "15"}) && contains(line, "[")) return Sign::kKilled;
  if (ends_with_any(line, {"unable to execute command: Killed", "unable to execute command: Terminated"}))
    return Sign::kKilled;
  if (contains_any(line, {"died due to signal", "killed by signal", "(signal: "}))
    return has_word(line, {"9", "15"}) ? Sign::kKilled : Sign::kRealError;
  if (line.starts_with("ptxas error")) return Sign::kRealError;
  if (!speaker.empty() && says_out_of_memory(line)) return Sign::kRefused;
  if (line.starts_with("terminate called") && contains(line, "std::bad_alloc")) return Sign::kRefused;
  const bool names_back_end = contains_any(line, {"cc1", "lto1", "f951"}) || line.ends_with("program as");
  return !speaker.empty() && names_back_end && !speaker.starts_with("cc1") ? read_gcc_signal(line) : Sign::kNothing;
}

Sign read_line(std::string_view line) {
  // A thread that could not get its stack.
  if (line == "  what():  Resource temporarily unavailable") return Sign::kRefused;
  if (line.empty() || line.front() == ' ' || line.front() == '\t' || (is_digit(line.front()) && contains(line, ".\t")))
    return Sign::kNothing;
  if (is_shell_report(line)) return Sign::kKilled;
  return names_a_place(line) ? read_diagnostic(line) : read_tool_line(line);
}

/// Whether a compiler or linker is the likely author of the line.
bool is_toolchains(std::string_view line) {
  const std::string_view speaker = speaker_of(line);
  return names_a_place(line) || read_command(speaker).is_compiler() || starts_with_any(speaker, {"cc1", "lto1"}) ||
         is_one_of(speaker, {"f951", "as", "collect2", "cicc", "virtual", "LLVM", "LINK", "c1xx"});
}

struct Signs {
  bool killed = false;
  bool refused = false;
  bool refused_in_toolchain = false;
  bool real_error = false;
};

Signs read_output(std::string_view output) {
  Signs signs;
  bool after_diagnostic = false;
  while (!output.empty()) {
    std::string_view line = take_until(output, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    // clang quotes the source line without indenting it, and follows it with a caret.
    const bool is_quotation = after_diagnostic && contains(output.substr(0, output.find('\n')), "^");
    const Sign sign = is_quotation ? Sign::kNothing : read_line(line);
    after_diagnostic = names_a_place(line);
    signs.killed = signs.killed || sign == Sign::kKilled;
    signs.refused = signs.refused || sign == Sign::kRefused;
    signs.refused_in_toolchain = signs.refused_in_toolchain || (sign == Sign::kRefused && is_toolchains(line));
    signs.real_error = signs.real_error || sign == Sign::kRealError;
  }
  return signs;
}

/// Deaths that leave no word of a signal.
bool died_silently(const CommandInfo& command, const ExitStatus& status, std::string_view output) {
  // ccache gives 255 when its compiler dies by a signal; so does `nvcc --threads`.
  if (output.empty()) return status.code == 255 && (command.cached || command.driver != Driver::kGcc);
  // nvcc's front ends catch SIGTERM, and mold's parent process hides it.
  if (command.driver == Driver::kNvcc)
    return output == "Compilation terminated." || output.ends_with("\n\nCompilation terminated.");
  return output == "collect2: error: ld returned 1 exit status";
}

}  // namespace

std::string first_error(std::string_view output, const ExitStatus& status) {
  const std::string plain = strip_escape_codes(output);
  const auto lines = split(plain, "\r\n");
  auto found = std::ranges::find_if(lines, [](std::string_view line) { return read_line(line) == Sign::kRealError; });
  if (found == lines.end())
    found = std::ranges::find_if(lines, [](std::string_view line) {
      return contains_any(lower_case(line), {"error", "fatal"});
    });
  if (lines.empty()) return text("its command printed nothing and ended with code {}", status.code);
  return std::string(trim(found != lines.end() ? *found : lines.back()).substr(0, 1000));
}

FailureCause find_failure_cause(const CommandInfo& command, const ExitStatus& status, std::string_view output,
                                bool kernel_killed) {
  const std::string plain = strip_escape_codes(output);
  const Signs signs = read_output(plain);
  if (!command.is_compiler()) {
    // The counter does not say who was killed, so the command must also look like the victim.
    const bool looks_killed = status.was_killed() || signs.killed || contains(plain, "SIGKILL");
    return kernel_killed && looks_killed && !signs.real_error ? FailureCause::kKilled : FailureCause::kOwnFault;
  }
  if (signs.real_error) return FailureCause::kOwnFault;
  if (command.has_later_steps ? signs.refused_in_toolchain : signs.refused) return FailureCause::kRefused;
  const bool killed =
      signs.killed || status.was_killed() || status.was_terminated() || died_silently(command, status, trim(plain));
  return killed || (kernel_killed && trim(plain).empty()) ? FailureCause::kKilled : FailureCause::kOwnFault;
}

}  // namespace memninja
