# The guides' C++ blocks, as one program for test_guides.py to run.
find_package(Python QUIET COMPONENTS Interpreter)
stoker_require("${Python_Interpreter_FOUND}" Python python3)
stoker_check_requirements()

file(GLOB_RECURSE guides CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT guide_blocks.cpp
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/gather_cpp.py guide_blocks.cpp
  DEPENDS gather_cpp.py manual_pages.py preludes.h ${guides})

add_executable(guide-blocks guide_blocks.cpp)
target_include_directories(guide-blocks PRIVATE ..)
target_link_libraries(guide-blocks PRIVATE stoker::torch)
# A block shows a result by naming it, and may take a name again.
target_compile_options(guide-blocks PRIVATE -Wno-unused -Wno-shadow)
# The linters read the list of compile commands before anything is generated.
set_target_properties(guide-blocks PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
