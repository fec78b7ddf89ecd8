# A user's project. It gets Stoker from STOKER_SOURCE_DIR if that is set, and else from a prefix.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(STOKER_SOURCE_DIR)
  add_subdirectory(${STOKER_SOURCE_DIR} stoker)
else()
  find_package(stoker REQUIRED COMPONENTS torch)
endif()

add_executable(example example.cpp)
target_link_libraries(example PRIVATE stoker::torch)
target_compile_options(example PRIVATE -O0)  # It builds sooner.
