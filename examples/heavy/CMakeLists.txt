cmake_minimum_required(VERSION 4.4)
project(heavy CXX)

foreach(part RANGE 1 8)
  add_library(part${part} OBJECT heavy.cpp)
  target_compile_definitions(part${part} PRIVATE PART=${part})
endforeach()
