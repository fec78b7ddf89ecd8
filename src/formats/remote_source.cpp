#include "formats/remote_source.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/lists.h"
#include "base/stopwatch.h"
#include "data/failure.h"
#include "data/plan/distant_source.h"
#include "data/plan/plan.h"
#include "io/remote/view.h"
#include "pack/manifest.h"

namespace stoker {
namespace {

/// Fetching this much takes a third of the time that a request of its own would wait.
constexpr std::uint64_t longest_gap_filled = std::uint64_t{1} << 20;

/// Runs all that a source does within a view.
class RemoteSource final : public DistantSource {
 public:
  RemoteSource(SourcePointer source, std::shared_ptr<RemoteView> view)
      : source_(std::move(source)), view_(std::move(view)) {}

  std::int64_t size() const override { return source_->size(); }
  Sample read(std::int64_t index, Context& context) const override {
    const Viewing viewing(view_, [&] { check_wanted(context); });
    return viewing.without_faults([&] { return source_->read(index, context); });
  }
  Sample glance(std::int64_t index, Context& context) const override {
    const Viewing viewing(view_, [&] { check_wanted(context); });
    return viewing.without_faults([&] { return source_->glance(index, context); });
  }

  /// The cache is on a disk too, and may be larger than memory.
  void will_read_each(std::span<const std::int64_t> indices) const override {
    ReadHints hints(ReadHints::Use::warm);
    announce(indices, hints, Context());
  }

  Sizes sizes(const Context& context) const override {
    if (sample_bytes_ < 0) {
      sample_bytes_ = measure(context);
    }
    return {sample_bytes_, static_cast<double>(view_->cache()->capacity())};
  }

  void fetch(const Order& order, const Context& context) const override {
    const std::uint64_t max_age = order.streams ? view_->cache()->capacity() / 4 : UINT64_MAX;
    ReadHints hints(order.glances ? ReadHints::Use::fetch_ranges : ReadHints::Use::fetch,
                    {order.wanted_by, max_age}, order.fills_gaps ? longest_gap_filled : 0);
    announce(order.indices, hints, context);
    hints.flush();
  }

  bool is_first_warning() const override { return !has_warned_.exchange(true); }

  std::string place(std::int64_t index) const override {
    const Located origin = origin_of({source_.get(), index, {}});
    return origin.source->place(origin.index);
  }
  std::vector<std::string> classes() const override { return source_->classes(); }
  std::string fingerprint() const override { return mark(&Source::fingerprint); }
  std::string contents_hash() const override { return mark(&Source::contents_hash); }
  std::string stamp() const override { return mark(&Source::stamp); }
  int threads_needed() const override { return source_->threads_needed(); }
  Affinity affinity() const override { return source_->affinity(); }
  std::shared_ptr<void> start() const override { return source_->start(); }

 private:
  std::string mark(std::string (Source::*method)() const) const {
    return Viewing(view_).without_faults([&] { return (*source_.*method)(); });
  }

  void announce(std::span<const std::int64_t> indices, ReadHints& hints,
                const Context& context) const {
    Reads reads;
    for (const std::int64_t index : indices) {
      add_reads_of({source_.get(), index, {}}, reads);
    }
    const Viewing viewing(
        view_, [&] { check_wanted(context); }, &hints);
    for (const auto& [part, own_indices] : reads.by_source()) {
      part->will_read_each(own_indices);
    }
  }

  /// By the first samples, as many as can be had without delaying the first batch by much.
  double measure(const Context& context) const {
    constexpr std::int64_t most_samples = 1024;
    const Stopwatch measuring;
    ReadHints hints(ReadHints::Use::measure);
    std::int64_t count = 0;
    while (count < std::min(size(), most_samples) && (count == 0 || measuring.seconds() < 0.2)) {
      std::vector<std::int64_t> indices(std::min<std::int64_t>(size() - count, 8));
      std::iota(indices.begin(), indices.end(), count);
      announce(indices, hints, context);
      count += std::ssize(indices);
    }
    return static_cast<double>(hints.measured_bytes()) / std::max(static_cast<double>(count), 1.0);
  }

  SourcePointer source_;
  std::shared_ptr<RemoteView> view_;
  mutable std::atomic<double> sample_bytes_ = -1;
  mutable std::atomic<bool> has_warned_ = false;
};

/// A web server cannot say that something is a folder, but a pack shows by its manifest.
void notice_pack_on_web(const fs::path& path, RemoteView& view) {
  if (!path.native().starts_with("http://") && !path.native().starts_with("https://")) {
    return;
  }
  try {
    if (is_pack_folder(path)) {
      view.catalog().assume_folder(path);
    }
  } catch (const IoError& error) {
    if (error.code() != std::errc::permission_denied) {  // A signature holds for one URL.
      throw;
    }
  }
}

}  // namespace

DataFlow open_anywhere(const std::vector<fs::path>& paths, OpenOptions options,
                       const OpenPaths& open_paths) {
  const std::vector<fs::path> plain_paths = list_of(paths, plain_path);
  options.root = plain_path(options.root);
  options.masks = plain_path(options.masks);
  if (Viewing::current() != nullptr) {  // A format's reader opens a part of its source.
    return open_paths(plain_paths, options);
  }
  const auto view = std::make_shared<RemoteView>(options.cache);
  const DataFlow flow = Viewing(view).without_faults([&] {
    if (plain_paths.size() == 1) {
      notice_pack_on_web(plain_paths[0], *view);
    }
    return open_paths(plain_paths, options);
  });
  Plan plan = Plan::of(flow);
  if (!view->is_used() || !plan.source) {
    return flow;
  }
  view->cache();  // A folder that cannot be used is reported now.
  plan.source = std::make_shared<RemoteSource>(plan.source, view);
  return plan.flow();
}

}  // namespace stoker
