option(MEMNINJA_UNITY "Compile each folder as one file, which is three times as fast from scratch" ON)

add_library(memninja_settings INTERFACE)
target_include_directories(memninja_settings INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(memninja_settings INTERFACE MEMNINJA_VERSION="${PROJECT_VERSION}")
target_compile_options(memninja_settings INTERFACE -Wall -Wextra -ffunction-sections -fdata-sections
  $<$<BOOL:${MEMNINJA_WERROR}>:-Werror>
  # GCC 12 raises these inside the standard library's own string and vector code.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized -Wno-subobject-linkage>)
target_link_libraries(memninja_settings INTERFACE uses::SPDLOG Threads::Threads)
if(MEMNINJA_SANITIZE)
  target_compile_options(memninja_settings INTERFACE -fsanitize=${MEMNINJA_SANITIZE} -fno-sanitize-recover=all)
  target_compile_definitions(memninja_settings INTERFACE _GLIBCXX_ASSERTIONS)
  target_link_options(memninja_settings INTERFACE -fsanitize=${MEMNINJA_SANITIZE})
endif()

# One folder of src/ as a library. The other arguments are the libraries that it uses.
function(memninja_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main|preload)\\.cpp$")
  add_library(memninja_${name} STATIC ${sources})
  target_link_libraries(memninja_${name} PUBLIC memninja_settings ${ARGN})
  set_target_properties(memninja_${name} PROPERTIES UNITY_BUILD ${MEMNINJA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

function(memninja_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE memninja_settings ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--gc-sections)
  if(link_statically)
    # SQLite calls dlopen only for extensions, which are off.
    target_link_options(${name} PRIVATE -static LINKER:--wrap=dlopen LINKER:--defsym=__wrap_dlopen=abort)
  endif()
endfunction()

# Gives `source` the path of `file` as the macro `name`, for MEMNINJA_EMBED.
function(memninja_embed source name file)
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS ${name}="${file}")
  set_property(SOURCE ${source} APPEND PROPERTY OBJECT_DEPENDS ${file})
endfunction()
