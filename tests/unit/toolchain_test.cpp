// Reading commands and the causes of their failures.

#include <fstream>
#include <nlohmann/json.hpp>

#include "memninja/toolchain/failure_cause.hpp"
#include "support.hpp"

namespace memninja {

namespace {

FailureCause death_of(std::string_view command, int code, std::string_view output, bool kernel_killed = false) {
  return find_failure_cause(read_command(command), {code}, output, kernel_killed);
}

}  // namespace

TEST_CASE("compilers are recognised behind launchers and cross-compiler names") {
  CHECK(read_command("/usr/bin/aarch64-linux-gnu-g++-12 -c a.cpp").driver == Driver::kGcc);
  CHECK(read_command("cd x && FOO=1 ccache '/opt/my tools/clang++-14' -c a.cpp").cached);
  CHECK(read_command("sccache nvcc -c a.cu").in_daemon);
  CHECK(read_command("distcc g++ -c a.cpp").remote);
  CHECK(read_command(": && /usr/bin/c++ a.o -o app && :").links);
  for (const char* launcher : {"env -u A -i", "/usr/bin/time -o t.txt", "cmake -E chdir sub", "flock -w 5 lock"})
    CHECK(read_command(text("{} nvcc -t4 -c a.cu", launcher)).driver == Driver::kNvcc);
  CHECK_FALSE(read_command("python3 gen.py --compiler g++").is_compiler());
  CHECK_FALSE(read_command("echo 'g++ a.cpp'").is_compiler());
}

TEST_CASE("nvcc is widened only if it has several architectures and cannot have threads of its own") {
  const std::string command =
      "nvcc -gencode arch=compute_80,code=[sm_80,sm_86] -gencode=arch=compute_90,code=sm_90 -c a.cu ";
  CHECK(read_command(command).spare_width() == 3);
  CHECK(read_command("ccache " + command).spare_width() == 3);
  for (const char* flag : {"--threads 4", "--threads=4", "-t4", "-t 4", "-t=4", "--threads 0", "'--threads=4'", "$MORE",
                           "--options-file f"})
    CHECK(read_command(command + flag).spare_width() == 1);
  CHECK(read_command(command, "--threads 3").spare_width() == 1);
  CHECK(read_command("NVCC_APPEND_FLAGS=-t2 " + command).spare_width() == 1);
  CHECK(read_command("nvcc -arch=sm_80 -c a.cu").spare_width() == 1);
}

TEST_CASE("only a compile or link with no other step is plain") {
  for (const char* command : {"g++ -c a.cpp 2>&1", ": && c++ a.o -o app && :", "cd x && rm -f a.o && ccache gcc -c a.c",
                              "sh -c 'cc -c a.c && cc a.o'"})
    CHECK(read_command(command).is_plain());
  for (const char* command : {"echo >runs && g++ -c a.cpp", "g++ a.cpp; ./a.out", "g++ a.cpp || patch",
                              "g++ -c a.cpp | tee log", "cc gen.c && ./a.out && cc b.c", "g++ `next-number` a.cpp",
                              "g++ -c a.cpp 2>>log", "sh -c 'cc a.c' ; ./a.out"}) {
    CAPTURE(command);
    CHECK(read_command(command).has_other_effects);
  }
  const CommandInfo post_build = read_command(": && c++ a.o -o app && cd . && ./app");
  CHECK((post_build.has_later_steps && !post_build.has_other_effects && post_build.output == "app"));
  for (const char* command : {"c++ a.o -o app && mv app old && ./post", "env -C sub c++ a.o -o app && ./post",
                              "cmake -E chdir sub c++ a.o -o app && ./post"})
    CHECK(read_command(command).output.empty());
  for (const char* script : {"./run-tests-gcc", "./test-clang -o out", "./upload-to-cl"})
    CHECK_FALSE(read_command(script).is_plain());
}

TEST_CASE("a command's summary has the program, the source and well-known flags, and nothing else") {
  CHECK(read_command("TOKEN=a /usr/bin/nvcc -O3 -DKEY=b -fplugin-arg-x-key=c -mkey=d --token=e -arch=sm_80 -c a.cu")
            .summary() == "nvcc -O3 -arch=sm_80 a.cu");
  CHECK(read_command("sh -c 'TOKEN=a curl https://me:b@example.invalid/x.c'").summary() == "curl");
}

TEST_CASE("neither a later step nor a timeout nor a file's name is evidence of a kill") {
  CHECK(death_of("clang t.c -o t && ./t", 255, "") == FailureCause::kOwnFault);
  CHECK(death_of("gcc t.c -o t && timeout -s KILL 1 ./t", 137, "Killed\n") == FailureCause::kOwnFault);
  CHECK(death_of("timeout -s KILL 1 gcc t.c", 137, "") == FailureCause::kOwnFault);
  CHECK(death_of("gcc a.o", 1, "gcc: error: cc1101_signal.o: No such file or directory\n") == FailureCause::kOwnFault);
  CHECK(death_of("gcc -c a.c", 1,
                 "cc1: out of memory allocating 18446744061234567168 bytes after a total of 6 bytes\n") ==
        FailureCause::kOwnFault);
}

TEST_CASE("with -pipe, the assembler's complaint counts only if the compiler was not killed") {
  const std::string complaint =
      "{standard input}: Assembler messages:\n{standard input}:2: Error: unknown pseudo-op: `.lo'\n";
  CHECK(death_of("g++ -pipe -c a.cpp", 1, complaint, true) == FailureCause::kOwnFault);
  CHECK(death_of("g++ -pipe -c a.cpp", 1, "g++: fatal error: Killed signal terminated program cc1plus\n" + complaint) ==
        FailureCause::kKilled);
}

TEST_CASE("recorded deaths of real compilers are read rightly") {
  const std::map<std::string, FailureCause> expected = {{"SIGKILL", FailureCause::kKilled},
                                                        {"SIGTERM", FailureCause::kKilled},
                                                        {"allocation refused", FailureCause::kRefused}};
  std::ifstream file(TEST_DATA "/failure-signatures.jsonl");
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    const auto death = nlohmann::json::parse(line);
    CAPTURE(line);
    const int code = death.value("exit", 128 + death.value("signal", 0));
    const auto wanted = expected.find(death["cause"]);
    const FailureCause read = death_of(death["driver"].get<std::string>(), code, death["output"].get<std::string>());
    CHECK(read == (wanted == expected.end() ? FailureCause::kOwnFault : wanted->second));
  }
  CHECK(count == 62);
}

TEST_CASE("a later step that speaks of memory is not the compiler") {
  constexpr std::string_view kCommand = ": && c++ a.o -o test && ./test --list";
  CHECK(death_of(kCommand, 1, "CUDA error: out of memory\n") == FailureCause::kOwnFault);
  CHECK(death_of(kCommand, 1, "/usr/bin/ld: final link failed: memory exhausted\n") == FailureCause::kRefused);
}

TEST_CASE("reported deaths by memory are retried") {
  CHECK(death_of("nvcc -c a.cu", 9, "nvcc error   : 'cicc' died due to signal 9 (Kill signal)\n") ==
        FailureCause::kKilled);
  for (const char* line : {"a.cpp(9): fatal error C1060: compiler is out of heap space",
                           "a.cpp(9): fatal error C1002: compiler is out of heap space in pass 2",
                           "c1xx: fatal error C1076: compiler limit: internal heap limit reached",
                           "LINK : fatal error LNK1102: out of memory"}) {
    CHECK(death_of("cl.exe /c a.cpp", 2, line) == FailureCause::kRefused);
  }
}

TEST_CASE("real errors are not retried, whatever they quote and whoever else was killed") {
  for (const char* output :
       {"LINK : fatal error LNK1181: cannot open input file 'a.obj'",
        "a.obj : error LNK2001: unresolved external symbol f",
        "a.cpp(3): error C2398: Element '1': narrowing conversion",
        "nvcc error   : 'ptxas' died due to signal 11 (Invalid memory reference)",
        "a.cpp:1:2: error: #error Killed signal terminated program cc1plus\n    1 | #error Killed\n",
        "a.cu(4): error: out of memory\nKilled\n", "a.cpp:1:1: error: unknown type name 'Killed'\nKilled\n^\n",
        "/usr/bin/ld: a.o: in function `main':\na.c:(.text+0x5): undefined reference to `Killed'\n"}) {
    CAPTURE(output);
    CHECK(death_of("nvcc -c a.cu", 1, output, true) == FailureCause::kOwnFault);
  }
}

TEST_CASE("a kill is retried whatever the warnings before it mention") {
  for (const std::string line :
       {"src/error.cpp:3:5: warning: unused", "In file included from /usr/include/c++/12/system_error:41,",
        "a.cpp:9:4:   required from 'f(std::error_code)'", "a.cu(12): remark: cudaError_t is ignored"}) {
    CHECK(death_of("g++ -c a.cpp", 1, line + "\ng++: fatal error: Killed signal terminated program cc1plus\n") ==
          FailureCause::kKilled);
  }
}

TEST_CASE("another command is said to have been killed only on the kernel's evidence") {
  CHECK(death_of("python3 gen.py", 137, "Killed\n") == FailureCause::kOwnFault);
  CHECK(death_of("python3 gen.py", 137, "Killed\n", true) == FailureCause::kKilled);
  CHECK(death_of("python3 gen.py", 1, "ValueError\n", true) == FailureCause::kOwnFault);
}

TEST_CASE("the first error is found among warnings") {
  CHECK(first_error("In file included from a.cu:1:\nb.h:2:3: warning: an error-prone cast\nb.h:7:1: error: no such "
                    "type\nb.h:9:1: error: again\n",
                    {1}) == "b.h:7:1: error: no such type");
}

}  // namespace memninja
