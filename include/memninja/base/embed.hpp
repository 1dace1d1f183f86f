// Puts a file into the program.

#pragma once

#include <string_view>

/// Defines `name` as the bytes of the file at `path`, which the build supplies through `memninja_embed`.
#define MEMNINJA_EMBED(name, path)                                                                    \
  asm(".pushsection .rodata\n" #name "_start:\n.incbin \"" path "\"\n" #name "_end:\n.popsection\n"); \
  extern "C" __attribute__((visibility("hidden"))) const char name##_start[], name##_end[];           \
  static const std::string_view name(name##_start, name##_end)
