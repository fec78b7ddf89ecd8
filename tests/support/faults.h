#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <iosfwd>

#include "base/encoding/json.h"
#include "io/file.h"

namespace stoker {

enum class Fault : std::uint8_t {
  /// From this call on, all that needs room fails.
  full_disk,
  /// This call alone fails, which shows up an error that is ignored.
  briefly_full_disk,
  /// The process dies, and all that it wrote stays.
  crash,
  /// It dies, and only names and contents that were synced stay. What was removed stays so too.
  power_cut,
  /// It dies, and names and sizes stay, but with zeros for the contents that were not synced.
  power_cut_with_zeros,
};

inline constexpr std::array all_faults = {Fault::full_disk, Fault::briefly_full_disk, Fault::crash,
                                          Fault::power_cut, Fault::power_cut_with_zeros};

void PrintTo(Fault fault, std::ostream* stream);  // NOLINT(*-identifier-naming)

enum class Outcome : std::uint8_t { interrupted, finished_despite_it, finished_before_it };

/// Runs `action` in a child process, with a fault at its call number `failing` to the Disk. Writes
/// of more than a few bytes are short at first, as the system may make them. A power cut acts on
/// all below `folder`, and comes at the end if `action` finishes first, so whatever bypasses the
/// Disk is lost.
///
/// The test fails if `action` throws anything but the error of a full disk.
Outcome run_with_fault(const fs::path& folder, Fault fault, int failing,
                       const std::function<void()>& action);

/// While it lives, syncs take no time.
class QuickDisk : public Disk {
 public:
  QuickDisk() { use(this); }
  ~QuickDisk() override { use(nullptr); }

  int sync(int /*descriptor*/) override { return 0; }
  int sync_file_system(int /*descriptor*/) override { return 0; }
};

/// Changes one of Stoker's JSON files, and gives it the checksum of its new contents.
void edit_sealed(const fs::path& path, const std::function<void(Json&)>& edit);

/// Makes such a file look as if a later Stoker had written it.
void make_newer(const fs::path& path);

}  // namespace stoker
