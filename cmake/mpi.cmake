# Makes stoker::mpi, if MPI is installed. Like stoker::torch it is shipped as source, since a
# cluster's MPI need not be the one that Stoker was built with.
function(stoker_add_mpi_library source_dir)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  if(NOT MPI_CXX_FOUND)
    message(STATUS "Stoker: there is no MPI, so programs will run on one rank alone")
    return()
  endif()
  add_library(stoker_mpi STATIC ${source_dir}/mpi_group.cpp)
  add_library(stoker::mpi ALIAS stoker_mpi)
  set_target_properties(stoker_mpi PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(stoker_mpi PUBLIC stoker::core PRIVATE MPI::MPI_CXX)
  # The core's reference to it is weak, which would not make the linker take it.
  target_link_options(stoker_mpi INTERFACE LINKER:--undefined=stoker_new_mpi_group)
endfunction()
