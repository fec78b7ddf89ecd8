# Makes stoker::torch. LibTorch has no stable binary interface, so an installed Stoker ships this
# part as sources, and each project compiles them against its own LibTorch.

# Sets `result` to the LibTorch to link: the project's own `torch` target if it has one, and
# otherwise the one in STOKER_TORCH_DIR or on CMAKE_PREFIX_PATH. That is read directly, because
# find_package(Torch) demands a CUDA toolkit from a CUDA build of LibTorch, even for CPU code.
function(stoker_find_libtorch result)
  if(TARGET torch)
    set(${result} torch ${TORCH_LIBRARIES} PARENT_SCOPE)
    return()
  endif()
  set(api include/torch/csrc/api/include)
  if(STOKER_TORCH_DIR)
    set(root ${STOKER_TORCH_DIR})
  else()
    find_path(root ${api}/torch/torch.h PATH_SUFFIXES ../.. NO_CACHE)
  endif()
  if(NOT EXISTS "${root}/${api}/torch/torch.h")
    message(FATAL_ERROR
            "stoker::torch needs LibTorch 2.11 or later, which is not in '${root}'. Call "
            "find_package(Torch) first, or set STOKER_TORCH_DIR to a LibTorch folder or to the "
            "`torch` folder of a Python installation. STOKER_WITH_TORCH=OFF builds the core alone.")
  endif()
  add_library(stoker_libtorch INTERFACE IMPORTED GLOBAL)
  target_include_directories(stoker_libtorch INTERFACE ${root}/include ${root}/${api})
  # The CUDA kernels register themselves on loading, so the linker sees no use of their library.
  file(GLOB libraries ${root}/lib/libtorch_cuda.so ${root}/lib/libc10_cuda.so)
  target_link_libraries(stoker_libtorch INTERFACE
    -Wl,--push-state,--no-as-needed ${libraries} -Wl,--pop-state
    ${root}/lib/libtorch_cpu.so ${root}/lib/libc10.so)
  set(${result} stoker_libtorch PARENT_SCOPE)
endfunction()

function(stoker_add_torch_library source_dir)
  stoker_find_libtorch(libtorch)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source_dir}/*.cpp)
  add_library(stoker_torch STATIC ${sources})
  add_library(stoker::torch ALIAS stoker_torch)
  # Without it, the headers check a member of RecordFunction that a released LibTorch lacks.
  target_compile_definitions(stoker_torch PRIVATE NDEBUG)
  # As one unit, since most of the time goes to LibTorch's headers.
  set_target_properties(stoker_torch PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(stoker_torch PUBLIC stoker::core ${libtorch} PRIVATE ${CMAKE_DL_LIBS})
  if(TARGET stoker::mpi)
    target_link_libraries(stoker_torch PUBLIC stoker::mpi)
  endif()
endfunction()
