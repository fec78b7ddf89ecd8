find_library(STOKER_MATIO matio)
stoker_require("${STOKER_MATIO}" matio libmatio-dev)
stoker_check_requirements()

# The time goes to LibTorch's kernels, so optimizing the examples would only slow the build.
add_compile_options(-O0)

add_library(example_common STATIC common/program.cpp common/matlab.cpp common/pictures.cpp)
target_include_directories(example_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_common PUBLIC stoker::torch PRIVATE ${STOKER_MATIO})
set_target_properties(example_common PROPERTIES UNITY_BUILD ${STOKER_UNITY_BUILD})

# Each .cpp file outside `common` is a program.
file(GLOB programs CONFIGURE_DEPENDS */*.cpp)
list(FILTER programs EXCLUDE REGEX "/common/[^/]*$")
if(STOKER_UNITY_BUILD)
  stoker_unite_programs(example_programs ${programs})
  target_link_libraries(example_programs PRIVATE example_common)
endif()

add_custom_target(examples)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  if(STOKER_UNITY_BUILD)
    add_executable(example_${name} $<TARGET_OBJECTS:example_programs>)
    target_link_options(example_${name} PRIVATE LINKER:--defsym=main=main_of_${name})
  else()
    add_executable(example_${name} ${source})
  endif()
  target_link_libraries(example_${name} PRIVATE example_common)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  add_dependencies(examples example_${name})
endforeach()
