// Starts a process. Only one thread may do so, since each process inherits whatever can be inherited at that moment.

#include "launcher.hpp"

#include <cwchar>
#include <map>

#include "memninja/base/path.hpp"

namespace memninja {

namespace {

/// PROC_THREAD_ATTRIBUTE_JOB_LIST, which MinGW's headers lack.
constexpr DWORD_PTR kJobListAttribute = 0x2000D;

struct IgnoringCase {
  bool operator()(const std::wstring& a, const std::wstring& b) const {
    return ::CompareStringOrdinal(a.c_str(), -1, b.c_str(), -1, TRUE) == CSTR_LESS_THAN;
  }
};

/// Windows wants it sorted by name.
std::wstring environment_block(const Launch& request) {
  std::map<std::wstring, std::wstring, IgnoringCase> variables;
  const auto add_all = [&](const wchar_t* entries) {
    for (std::wstring_view entry = entries; !entry.empty(); entry = entry.data() + entry.size() + 1) {
      // A name may start with an equals sign.
      const std::size_t equals = std::min(entry.find(L'=', 1), entry.size());
      variables[std::wstring(entry.substr(0, equals))] = entry.substr(equals);
    }
  };
  if (request.environment) {
    add_all((widen(*request.environment) + L'\0').c_str());
  } else {
    wchar_t* own = ::GetEnvironmentStringsW();
    add_all(own);
    ::FreeEnvironmentStringsW(own);
  }
  for (const auto& [name, value] : request.variables) variables[widen(name)] = widen("=" + value);
  std::wstring block;
  for (const auto& [name, value] : variables) block.append(name).append(value) += L'\0';
  return block += L'\0';
}

/// A copy that a child can inherit; null if there is no such stream.
Handle for_child(HANDLE given, DWORD own_stream) {
  HANDLE copy = nullptr;
  if (HANDLE stream = given != nullptr ? given : ::GetStdHandle(own_stream); stream != INVALID_HANDLE_VALUE)
    ::DuplicateHandle(::GetCurrentProcess(), stream, ::GetCurrentProcess(), &copy, 0, TRUE, DUPLICATE_SAME_ACCESS);
  return Handle(copy);
}

}  // namespace

Launched launch(const Launch& request) {
  const bool is_detached = (request.flags & DETACHED_PROCESS) != 0;
  const Handle input = for_child(request.input, STD_INPUT_HANDLE);
  const Handle output = is_detached ? nullptr : for_child(request.output, STD_OUTPUT_HANDLE);
  const Handle errors = is_detached ? nullptr : for_child(request.errors, STD_ERROR_HANDLE);

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
  std::vector<char> attributes(size);
  STARTUPINFOEXW startup{};
  startup.StartupInfo.cb = sizeof startup;
  startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  startup.StartupInfo.hStdInput = input.get();
  startup.StartupInfo.hStdOutput = output.get();
  startup.StartupInfo.hStdError = errors.get();
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  ::InitializeProcThreadAttributeList(startup.lpAttributeList, 2, 0, &size);
  const auto set = [&](DWORD_PTR attribute, HANDLE& handle) {
    ::UpdateProcThreadAttribute(startup.lpAttributeList, 0, attribute, static_cast<void*>(&handle), sizeof handle,
                                nullptr, nullptr);
  };
  HANDLE job = request.job;
  if (job != nullptr) set(kJobListAttribute, job);
  if (is_detached) set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, startup.StartupInfo.hStdInput);

  std::wstring command = widen(request.command);
  const std::wstring program = widen(with_backslashes(request.program));
  std::wstring block = request.environment || !request.variables.empty() ? environment_block(request) : L"";
  PROCESS_INFORMATION started{};
  const bool has_started =
      ::CreateProcessW(program.empty() ? nullptr : program.c_str(), command.data(), nullptr, nullptr, TRUE,
                       request.flags | EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT,
                       block.empty() ? nullptr : block.data(), nullptr, &startup.StartupInfo, &started) != 0;
  const std::error_code error = last_error();
  ::DeleteProcThreadAttributeList(startup.lpAttributeList);
  if (!has_started) return {.error = error};
  ::CloseHandle(started.hThread);
  return {Handle(started.hProcess), process_with(started.dwProcessId)};
}

int exit_code_of(const Handle& process) {
  ::WaitForSingleObject(process.get(), INFINITE);
  DWORD code = 1;
  ::GetExitCodeProcess(process.get(), &code);
  return static_cast<int>(code);
}

Pipe make_pipe() {
  HANDLE reader = nullptr;
  HANDLE writer = nullptr;
  return ::CreatePipe(&reader, &writer, nullptr, 65536) ? Pipe{Handle(reader), Handle(writer)} : Pipe();
}

}  // namespace memninja
