#pragma once

namespace stoker {

/// Has glibc keep freed memory for the next use, from now on and in the whole process. By default
/// it hands a step's activations back to the kernel, and takes a page fault for each 4 KB of them
/// in the next step. It does nothing if the environment tunes the allocator already. It cannot be
/// undone, so it is for Stoker's own programs, and the library never calls it.
void keep_freed_memory();

}  // namespace stoker
