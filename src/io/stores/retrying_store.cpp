#include "io/stores/retrying_store.h"

#include <algorithm>
#include <cerrno>
#include <future>

#include "base/threads/host.h"
#include "io/stores/retries.h"

namespace stoker {
namespace {

constexpr std::uint64_t smallest_part = 16 << 20;
constexpr std::uint64_t most_parts = 10'000;
constexpr std::size_t parts_at_once = 8;

std::vector<Bytes> slice_of_pieces(const std::vector<Bytes>& pieces, std::uint64_t offset,
                                   std::uint64_t size) {
  std::vector<Bytes> slice;
  for (Bytes piece : pieces) {
    const std::uint64_t skipped = std::min<std::uint64_t>(offset, piece.size());
    offset -= skipped;
    piece = piece.subspan(skipped, std::min<std::uint64_t>(size, piece.size() - skipped));
    size -= piece.size();
    if (!piece.empty()) {
      slice.push_back(piece);
    }
  }
  return slice;
}

class RetryingStore final : public ObjectStore {
 public:
  explicit RetryingStore(std::shared_ptr<Transport> transport)
      : transports_{std::move(transport)} {}

  std::optional<ObjectInfo> head(const std::string& uri) override {
    return retries_.result_of(uri, [&](const Attempt& next) { return transport().head(next); });
  }

  void get(const std::string& uri, const std::string& version, std::uint64_t offset,
           std::uint64_t size, const std::function<void(Bytes)>& take) override {
    std::uint64_t taken = 0;
    const auto count_and_take = [&](Bytes piece) {
      take(piece);
      taken += piece.size();
    };
    const auto get_rest = [&](const Attempt& attempt) {
      if (taken < size &&
          !transport().get(attempt, version, offset + taken, size - taken, count_and_take)) {
        throw IoError(std::error_code(ESTALE, std::generic_category()), uri,
                      ": the object was replaced while it was being read");
      }
      if (taken < size) {
        throw PassingFailure(PassingFailure::Kind::cut, "the answer ended early");
      }
    };
    retries_.run(uri, get_rest, {.progress = &taken});
  }

  std::optional<std::string> put(const std::string& uri, const std::vector<Bytes>& pieces,
                                 const PutCondition& condition) override {
    const std::uint64_t size = size_of_pieces(pieces);
    const std::uint64_t part_size = std::max(smallest_part, size / most_parts + 1);
    const std::size_t parts = (size + part_size - 1) / part_size;
    const auto start = [&](const Attempt& next) { return transport().start_upload(next, parts); };
    const std::unique_ptr<Upload> upload = parts > 1 ? retries_.result_of(uri, start) : nullptr;
    if (!upload) {
      return commit(uri, pieces,
                    [&](const Attempt& next) { return transport().put(next, pieces, condition); });
    }
    std::optional<std::string> version;
    try {
      send_parts(*upload, uri, pieces, part_size);
      version =
          commit(uri, pieces, [&](const Attempt& next) { return upload->finish(next, condition); });
    } catch (...) {
      abandon(*upload, uri);
      throw;
    }
    if (!version) {
      abandon(*upload, uri);
    }
    if (!version && !condition.is_absent && condition.version.empty()) {
      throw IoError(make_error_code(std::errc::io_error), uri, ": the server dropped the upload");
    }
    return version;
  }

  void list(const std::string& folder,
            const std::function<bool(const ListedObject&)>& visit) override {
    ListedPage page;
    do {
      page = retries_.result_of(
          folder, [&](const Attempt& next) { return transport().list(next, page.next); });
    } while (std::ranges::all_of(page.entries, std::cref(visit)) && !page.next.empty());
  }

  void remove(const std::string& uri) override {
    retries_.run(uri, [&](const Attempt& next) { transport().remove(next); }, {});
  }

  bool copy(const std::string& from, const std::string& to) override {
    return retries_.result_of(to,
                              [&](const Attempt& next) { return transport().copy(next, from); });
  }

 private:
  Transport& transport() {
    std::unique_lock lock(mutex_);
    if (Transport& inherited = *transports_.back(); mark_.is_inherited()) {
      lock.unlock();
      const std::shared_ptr<Transport> own = inherited.for_forked_child();
      const ProcessMark here;
      const std::lock_guard again(mutex_);  // Released before `own` is dropped.
      if (std::exchange(mark_, here).is_inherited() && own) {
        transports_.push_back(own);
      }
      return *transports_.back();
    }
    return *transports_.back();
  }

  /// An attempt that failed may have taken effect, and so be why a later one's condition fails.
  std::optional<std::string> commit(
      const std::string& uri, const std::vector<Bytes>& pieces,
      const std::function<std::optional<std::string>(const Attempt&)>& write) {
    int attempts = 0;
    const std::optional<std::string> version = retries_.result_of(uri, [&](const Attempt& next) {
      ++attempts;
      return write(next);
    });
    return version || attempts == 1 ? version : version_that_holds(uri, pieces);
  }

  std::optional<std::string> version_that_holds(const std::string& uri,
                                                const std::vector<Bytes>& pieces) {
    const std::optional<ObjectInfo> info = head(uri);
    if (!info || info->size != size_of_pieces(pieces)) {
      return std::nullopt;
    }
    bool is_same = true;
    std::uint64_t offset = 0;
    try {
      get(uri, info->version, 0, info->size, [&](Bytes theirs) {
        for (const Bytes ours : slice_of_pieces(pieces, offset, theirs.size())) {
          is_same = is_same && std::ranges::equal(ours, theirs.first(ours.size()));
          theirs = theirs.subspan(ours.size());
          offset += ours.size();
        }
      });
    } catch (const IoError& error) {
      if (error.code().value() != ESTALE && error.code().value() != ENOENT) {
        throw;
      }
      is_same = false;
    }
    return is_same ? std::optional(info->version) : std::nullopt;
  }

  void send_parts(Upload& upload, const std::string& uri, const std::vector<Bytes>& pieces,
                  std::uint64_t part_size) {
    const std::uint64_t size = size_of_pieces(pieces);
    std::atomic<std::size_t> next_part = 0;
    std::atomic<bool> has_failed = false;
    const auto send_some = [&] {
      try {
        for (std::size_t part = 0; !has_failed && (part = next_part++) * part_size < size;) {
          const std::vector<Bytes> slice = slice_of_pieces(pieces, part * part_size, part_size);
          retries_.run(uri, [&](const Attempt& next) { upload.send(next, part, slice); },
                       {.is_unwanted = &has_failed});
        }
      } catch (...) {
        if (!has_failed.exchange(true)) {
          throw;
        }
      }
    };
    std::vector<std::future<void>> senders;  // Each waits for its thread when it is destroyed.
    try {
      while (senders.size() < parts_at_once && senders.size() * part_size < size) {
        senders.push_back(std::async(std::launch::async, send_some));
      }
      for (std::future<void>& sender : senders) {
        while (sender.wait_for(poll_interval) != std::future_status::ready) {
          check_interrupt();
        }
        sender.get();
      }
    } catch (...) {
      has_failed = true;
      throw;
    }
  }

  /// Parts that are left behind are invisible, but are paid for.
  void abandon(Upload& upload, const std::string& uri) const {
    try {
      upload.abandon(retries_.first_attempt(uri));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The failure that led here says more.
    }
  }

  ForkSafeMutex mutex_;
  /// The last is in use. Those of parent processes are kept, since even dropping one may not be
  /// safe.
  std::vector<std::shared_ptr<Transport>> transports_;
  ProcessMark mark_;
  Retries retries_;
};

}  // namespace

std::shared_ptr<ObjectStore> retrying_store(std::shared_ptr<Transport> transport) {
  return std::make_shared<RetryingStore>(std::move(transport));
}

}  // namespace stoker
