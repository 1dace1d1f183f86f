#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace memninja {

/// What `program` prints when it is run with `arguments`, whose first is its name, and with `variables` added to the
/// environment. Empty if it cannot be run.
std::string output_of(const char* program, const std::vector<std::string>& arguments,
                      const std::map<std::string, std::string>& variables);

/// The user's command, which is to behave as if nothing stood between it and the shell.
class Command {
 public:
  /// Starts it, or says why not.
  Command(const std::vector<std::string>& arguments, const std::map<std::string, std::string>& variables);

  [[nodiscard]] bool has_started() const { return process_ > 0; }
  /// Passes on signals that only this process was sent. Calls `tick` a few times a second.
  void wait(const std::function<void()>& tick);
  [[nodiscard]] bool succeeded() const { return status_ == 0; }
  [[nodiscard]] bool was_interrupted() const;
  /// Exits with the command's code, or dies of its signal.
  [[noreturn]] void end_likewise() const;

 private:
  int process_ = 0;
  int status_ = 0;
  bool saw_interrupt_ = false;
};

/// Waits for a line on standard input, or for its end, and calls `tick` a few times a second. Ctrl-C is left to the
/// process that writes the line.
std::string await_line(const std::function<void()>& tick);

}  // namespace memninja
