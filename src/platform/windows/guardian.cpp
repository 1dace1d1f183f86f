// Starts the guardian, and is its `main`. It is sent its own handle of a job object twice: to watch it, and to drop it.

#include "guardian.hpp"

#include <array>
#include <set>

#include "job_object.hpp"
#include "memninja/base/diagnostics.hpp"
#include "memninja/base/shell_words.hpp"
#include "memninja/platform/subprocesses.hpp"
#include "memninja/platform/system.hpp"

namespace memninja {

Guardian::Guardian(const std::string& note) {
  Pipe pipe = make_pipe();
  if (!pipe.reader) return;
  pipe_ = std::move(pipe.writer);
  guardian_ = launch({.command = command_line_of(std::array{std::string(kName), note}),
                      .program = own_executable(),
                      .input = pipe.reader.get(),
                      .flags = DETACHED_PROCESS});
  if (guardian_.error) diagnose("no guardian could be started: {}", guardian_.error.message());
}

Guardian::~Guardian() {
  // Until it has ended, nobody can remove the directory that it works in.
  if (guardian_.handle && ::TerminateProcess(guardian_.handle.get(), 0)) exit_code_of(guardian_.handle);
}

HANDLE Guardian::watch(HANDLE job) {
  HANDLE ticket = nullptr;
  if (guardian_.handle)
    ::DuplicateHandle(::GetCurrentProcess(), job, guardian_.handle.get(), &ticket, 0, FALSE, DUPLICATE_SAME_ACCESS);
  send(ticket);
  return ticket;
}

void Guardian::forget(HANDLE ticket) { send(ticket); }

void Guardian::send(HANDLE ticket) {
  DWORD written = 0;
  if (ticket != nullptr) ::WriteFile(pipe_.get(), static_cast<const void*>(&ticket), sizeof ticket, &written, nullptr);
}

// Every held process is in a job object, so there is nothing more to guard.
std::function<void(ProcessId, bool)> make_process_guard() {
  return [](ProcessId, bool) {};
}

std::optional<std::string> serve_as_guardian(std::span<const std::string> arguments) {
  if (arguments.size() != 2 || arguments[0] != Guardian::kName) return std::nullopt;
  std::set<HANDLE> jobs;
  HANDLE job = nullptr;
  for (DWORD size = 0;
       ::ReadFile(::GetStdHandle(STD_INPUT_HANDLE), static_cast<void*>(&job), sizeof job, &size, nullptr);) {
    if (size != sizeof job || jobs.insert(job).second) continue;
    jobs.erase(job);
    ::CloseHandle(job);
  }
  for (HANDLE left : jobs) {
    end_members(left);
    let_members_outlive(left);
  }
  return arguments[1];
}

}  // namespace memninja
