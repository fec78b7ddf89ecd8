# Has `target` compile the sources under each top folder as one unit, which takes a fraction of the
# time, since headers and templates are compiled once. Private names must then differ within one.
# A file that sets a macro or a pragma is left to itself.
function(stoker_unite_folders target)
  if(NOT STOKER_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included source file for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} directives REGEX "^#(define|undef|pragma)")
    if(NOT directives)
      cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE relative)
      string(REGEX MATCH "^[^/]+" folder ${relative})
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
    endif()
  endforeach()
endfunction()

# Makes the object library `target`, one unit out of several programs of one file each. Each gets a
# namespace, after all the headers, and the `main` of NAME.cpp becomes the C function main_of_NAME.
function(stoker_unite_programs target)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM name)
    file(STRINGS ${source} includes REGEX "^#include")
    list(APPEND headers ${includes})
    string(APPEND bodies "namespace program_${name} {\n#include \"${source}\"\n"
      "extern \"C\" int main_of_${name}(int argc, char** argv) { return main(argc, argv); }\n}\n")
  endforeach()
  list(REMOVE_DUPLICATES headers)
  list(JOIN headers "\n" headers)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "@headers@\n@bodies@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
endfunction()
