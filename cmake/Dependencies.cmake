# Each library is the system's if it has one, and otherwise a pinned, hash-checked release. To build offline from
# archives, set MEMNINJA_<NAME>_URL to a file, and MEMNINJA_<NAME>_SHA256 if it is another release.
include(CheckCXXSourceCompiles)
include(FetchContent)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})

option(MEMNINJA_SYSTEM_LIBRARIES "Use the system's libraries where they are found" ON)

macro(memninja_pin name url sha256)
  set(MEMNINJA_${name}_URL ${url} CACHE STRING "Where to get ${name} if the system has none")
  set(MEMNINJA_${name}_SHA256 ${sha256} CACHE STRING "The hash of that archive")
endmacro()

memninja_pin(BOOST https://archives.boost.io/release/1.91.0/source/boost_1_91_0.tar.bz2
  de5e6b0e4913395c6bdfa90537febd9028ea4c0735d2cdb0cd9b45d5f51264f5)
memninja_pin(CLI11 https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
memninja_pin(DOCTEST https://github.com/onqtam/doctest/archive/v2.5.2.zip
  988fd276cd1c2786790776cd8d9715766d21b45718256bff123a30379a6352a7)
memninja_pin(JSON https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
memninja_pin(LZ4 https://github.com/lz4/lz4/archive/v1.10.0.tar.gz
  537512904744b35e232912055ccf8ec66d768639ff3abe5788d90d792ec5f48b)
memninja_pin(SPDLOG https://github.com/gabime/spdlog/archive/v1.17.0.tar.gz
  d8862955c6d74e5846b3f580b1605d2428b11d97a410d86e2fb13e857cd3a744)
memninja_pin(SQLITE https://www.sqlite.org/2026/sqlite-autoconf-3540100.tar.gz
  926ef8d3eab93fbf6e06011901273eec076b25594a4e1cdadd50c987f4f6d64e)

# Unpacks the release without running its own build, and sets `result` to its directory.
function(memninja_download name result)
  message(STATUS "Using ${name} from ${MEMNINJA_${name}_URL}")
  FetchContent_Declare(${name} URL ${MEMNINJA_${name}_URL} URL_HASH SHA256=${MEMNINJA_${name}_SHA256}
    SOURCE_SUBDIR not-built)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR directory)
  set(${result} ${directory} PARENT_SCOPE)
endfunction()

# Defines the target `uses::<name>` for a library that is all headers. `target` is what the system's `package` defines,
# and `subdirectory` is where the release keeps its headers.
function(memninja_headers name package target subdirectory)
  if(MEMNINJA_SYSTEM_LIBRARIES)
    find_package(${package} CONFIG QUIET)
  endif()
  add_library(uses::${name} INTERFACE IMPORTED GLOBAL)
  if(TARGET ${target})
    # Only its headers: a distribution may have the target link to a shared library, which a static program cannot use.
    get_target_property(directories ${target} INTERFACE_INCLUDE_DIRECTORIES)
  else()
    memninja_download(${name} directories)
    string(APPEND directories /${subdirectory})
  endif()
  target_include_directories(uses::${name} INTERFACE ${directories})
  list(GET directories 0 first)
  set(${name}_HEADERS ${first} PARENT_SCOPE)
endfunction()

# Defines the target `uses::<name>` for a C library that its release has as the one file `source`.
function(memninja_c_library name package library source)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a ${CMAKE_FIND_LIBRARY_SUFFIXES})
  if(MEMNINJA_SYSTEM_LIBRARIES)
    find_package(${package} MODULE QUIET)
  endif()
  if(${package}_FOUND)
    add_library(uses::${name} INTERFACE IMPORTED GLOBAL)
    target_include_directories(uses::${name} INTERFACE ${${package}_INCLUDE_DIR})
    target_link_libraries(uses::${name} INTERFACE ${${package}_LIBRARY} ${CMAKE_DL_LIBS})
    if(NOT ${package}_LIBRARY MATCHES "\\.a$")
      set(link_statically OFF PARENT_SCOPE)
    endif()
    return()
  endif()
  memninja_download(${name} directory)
  add_library(${library} STATIC ${directory}/${source})
  cmake_path(GET source PARENT_PATH folder)
  target_include_directories(${library} SYSTEM PUBLIC ${directory}/${folder})
  target_compile_options(${library} PRIVATE -w ${ARGN})
  add_library(uses::${name} ALIAS ${library})
endfunction()

find_package(Threads REQUIRED)

set(link_statically ${MEMNINJA_STATIC})
if(MEMNINJA_SANITIZE)
  set(link_statically OFF)
endif()
if(link_statically AND NOT WIN32)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static)
  check_cxx_source_compiles("#include <stdexcept>\nint main() { throw std::runtime_error(\"\"); }" HAVE_STATIC_RUNTIME)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  set(link_statically ${HAVE_STATIC_RUNTIME})
endif()

memninja_headers(CLI11 CLI11 CLI11::CLI11 include)
memninja_headers(JSON nlohmann_json nlohmann_json::nlohmann_json include)
memninja_headers(SPDLOG spdlog spdlog::spdlog include)
if(BUILD_TESTING AND NOT WIN32)
  memninja_headers(DOCTEST doctest doctest::doctest .)
endif()

# fmt must be the one that spdlog goes with: its own copy, unless a distribution has taken that out.
target_compile_definitions(uses::SPDLOG INTERFACE SPDLOG_FMT_EXTERNAL)
if(EXISTS ${SPDLOG_HEADERS}/spdlog/fmt/bundled/core.h)
  file(COPY ${SPDLOG_HEADERS}/spdlog/fmt/bundled/ DESTINATION ${PROJECT_BINARY_DIR}/bundled/fmt)
  target_include_directories(uses::SPDLOG BEFORE INTERFACE ${PROJECT_BINARY_DIR}/bundled)
endif()

# Boost.Process v2 came with 1.81 and was all headers until 1.85.
add_library(uses::BOOST INTERFACE IMPORTED GLOBAL)
if(MEMNINJA_SYSTEM_LIBRARIES)
  set(Boost_USE_STATIC_LIBS ${link_statically})
  find_package(Boost 1.81 CONFIG QUIET OPTIONAL_COMPONENTS process)
endif()
if(Boost_FOUND AND Boost_VERSION VERSION_LESS 1.86)
  target_link_libraries(uses::BOOST INTERFACE Boost::headers)
elseif(TARGET Boost::process)
  target_link_libraries(uses::BOOST INTERFACE Boost::process)
else()
  memninja_download(BOOST boost_directory)
  target_include_directories(uses::BOOST INTERFACE ${boost_directory})
  if(NOT WIN32 AND EXISTS ${boost_directory}/libs/process/src)
    set(process_sources error.cpp environment.cpp pid.cpp detail/environment_posix.cpp detail/last_error.cpp
      detail/throw_error.cpp posix/close_handles.cpp)
    list(TRANSFORM process_sources PREPEND ${boost_directory}/libs/process/src/)
    add_library(boost_process STATIC ${process_sources})
    target_include_directories(boost_process SYSTEM PRIVATE ${boost_directory})
    target_compile_definitions(boost_process PRIVATE BOOST_PROCESS_USE_STD_FS BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN
      BOOST_PROCESS_SOURCE=1)
    target_link_libraries(uses::BOOST INTERFACE boost_process)
  endif()
endif()
if(NOT TARGET Boost::process)
  target_compile_definitions(uses::BOOST INTERFACE BOOST_PROCESS_USE_STD_FS)
endif()
# Some kernels and sandboxes have no pidfd_open.
target_compile_definitions(uses::BOOST INTERFACE BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN)

memninja_c_library(SQLITE SQLite3 sqlite3 sqlite3.c -O1 -DSQLITE_OMIT_LOAD_EXTENSION)
if(NOT WIN32)
  memninja_c_library(LZ4 LZ4 lz4 lib/lz4.c -O3)
endif()
message(STATUS "Linking statically: ${link_statically}")
