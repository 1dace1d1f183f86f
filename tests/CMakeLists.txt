file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit-tests unit/main.cpp ${unit_sources})
target_link_libraries(unit-tests PRIVATE memninja_cli uses::DOCTEST uses::JSON uses::SQLITE)
target_compile_definitions(unit-tests PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The tests' own code needs no speed, and is slow to optimise.
target_compile_options(unit-tests PRIVATE -O0)
# Under clang, older releases of doctest include <ciso646>, which libstdc++ warns of.
target_compile_options(unit-tests PRIVATE -Wno-cpp)
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ${MEMNINJA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(MEMNINJA_SANITIZE)
  # Whole simulated builds take minutes there, so it plays only a few.
  add_test(NAME unit COMMAND unit-tests --source-file-exclude=*simulator_test* --test-case-exclude=*plenty*,*played*)
  set_tests_properties(unit PROPERTIES ENVIRONMENT SEEDS=5)
else()
  add_test(NAME unit COMMAND unit-tests)
endif()

# Without libFuzzer it is only compiled, which keeps it in step with the readers.
if(MEMNINJA_SANITIZE MATCHES fuzzer)
  add_executable(fuzz-readers fuzz/readers.cpp)
  target_link_options(fuzz-readers PRIVATE -fsanitize=fuzzer)
  foreach(reader manifest depfile dyndep build_log deps_log record profiles)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus/${reader})
    add_test(NAME fuzz-${reader} COMMAND fuzz-readers -seed=1 -runs=4000 -max_len=2048 -timeout=20 -close_fd_mask=3
      -dict=${CMAKE_CURRENT_SOURCE_DIR}/fuzz/words.dict corpus/${reader} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds)
    set_tests_properties(fuzz-${reader} PROPERTIES ENVIRONMENT FUZZ_READER=${reader})
  endforeach()
else()
  add_library(fuzz-readers OBJECT fuzz/readers.cpp)
endif()
target_link_libraries(fuzz-readers PRIVATE memninja_engine memninja_sim)

memninja_program(hog e2e/hog.cpp)
memninja_program(park-often e2e/park_often.cpp memninja_toolchain)
memninja_program(without-syscall e2e/without_syscall.cpp)
memninja_program(self-checking e2e/self_checking.cpp)
memninja_program(odd-process e2e/odd_process.cpp)
memninja_program(blocking-calls e2e/blocking_calls.cpp)
