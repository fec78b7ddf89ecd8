#pragma once

#include <memory>

#include "io/remote/fetcher.h"

namespace stoker {

/// Reads an object through its cache. Until it is told what will be read, it fetches ahead of reads
/// that go through it in order.
std::unique_ptr<OpenFile> remote_file(std::shared_ptr<const RemoteObject> object);

}  // namespace stoker
