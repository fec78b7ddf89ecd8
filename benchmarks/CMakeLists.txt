add_executable(time-training EXCLUDE_FROM_ALL training.cpp)
target_link_libraries(time-training PRIVATE stoker::torch)
set_target_properties(time-training PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
