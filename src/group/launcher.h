#pragma once

#include "stoker/group/group.h"

namespace stoker {

/// What `mpirun` or `srun` has told this process through its environment.
int launched_ranks();

}  // namespace stoker

/// Makes the group of all that were launched. It is defined by stoker::mpi, and the core refers to
/// it weakly, so that it links without.
extern "C" stoker::Group* stoker_new_mpi_group(int expected_size);
