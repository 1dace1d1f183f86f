memninja_program(sweep sweep.cpp memninja_sim uses::JSON)
memninja_program(stand-in stand_in_compiler.cpp)
