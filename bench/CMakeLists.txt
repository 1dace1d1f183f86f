memninja_program(sweep sweep.cpp memninja_sim uses::JSON)

# It is linked dynamically, as nvcc is, so that memninja-run can reach it.
add_executable(stand-in stand_in_compiler.cpp)
target_link_options(stand-in PRIVATE -static-libstdc++ -static-libgcc)
