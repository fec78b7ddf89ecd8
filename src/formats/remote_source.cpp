#include "formats/remote_source.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/lists.h"
#include "base/stopwatch.h"
#include "base/threads/host.h"
#include "base/threads/wait_check.h"
#include "data/deferred.h"
#include "data/plan/distant_source.h"
#include "data/plan/plan.h"
#include "formats/files/survey.h"
#include "io/remote/view.h"
#include "pack/format.h"
#include "pack/manifest.h"

namespace stoker {
namespace {

/// Fetching this much takes a third of the time that a request of its own would wait.
constexpr std::uint64_t longest_gap_filled = std::uint64_t{1} << 20;

WaitCheck until_cancelled(const Context& context) {
  return WaitCheck([&context] {
    if (context.is_cancelled()) {
      throw Interrupted();
    }
  });
}

/// Runs all that a source does within a view.
class RemoteSource final : public DistantSource {
 public:
  RemoteSource(SourcePointer source, std::shared_ptr<RemoteView> view)
      : DistantSource(source), source_(std::move(source)), view_(std::move(view)) {}

  Sample read(std::int64_t index, Context& context) const override {
    const WaitCheck check = until_cancelled(context);
    return Viewing(view_).without_faults([&] { return source_->read(index, context); });
  }
  Sample glance(std::int64_t index, Context& context) const override {
    const WaitCheck check = until_cancelled(context);
    Sample sample = Viewing(view_).without_faults([&] { return source_->glance(index, context); });
    for (Field& field : sample.fields()) {
      defer_within_view(field);
    }
    return sample;
  }

  /// The cache is on a disk too, and may be larger than memory. That is not worth a wait for the
  /// network.
  void will_read_each(std::span<const std::int64_t> indices) const override {
    const WaitCheck check([] { throw std::runtime_error("a hint was given up"); });
    ReadHints hints(ReadHints::Use::warm);
    announce(indices, hints);
  }

  Sizes sizes(const Context& context) const override {
    if (sample_bytes_ < 0) {
      const WaitCheck check = until_cancelled(context);
      sample_bytes_ = measure();
    }
    return {sample_bytes_, static_cast<double>(view_->cache()->capacity())};
  }

  void fetch(const Order& order, const Context& context) const override {
    const std::uint64_t max_age = order.streams ? view_->cache()->capacity() / 4 : UINT64_MAX;
    const bool spares_files = order.glances && !*are_deferred_read_;
    ReadHints hints(spares_files ? ReadHints::Use::fetch_ranges : ReadHints::Use::fetch,
                    {order.wanted_by, max_age}, order.fills_gaps ? longest_gap_filled : 0);
    const WaitCheck check = until_cancelled(context);
    announce(order.indices, hints);
    hints.flush();
  }

  bool is_first_warning() const override { return !has_warned_.exchange(true); }

  std::string fingerprint() const override { return mark(&Source::fingerprint); }
  std::string contents_hash() const override { return mark(&Source::contents_hash); }
  std::string stamp() const override { return mark(&Source::stamp); }

 private:
  /// What is read once the glance has returned.
  void defer_within_view(Field& field) const {
    const auto* encoded = std::get_if<std::shared_ptr<const Encoded>>(&field.value);
    const auto inner =
        encoded == nullptr ? nullptr : std::dynamic_pointer_cast<const Deferred>(*encoded);
    if (inner) {
      const auto read = [inner, view = view_, are_read = are_deferred_read_] {
        *are_read = true;
        return Viewing(view).without_faults([&] { return inner->file(); });
      };
      field.value = std::make_shared<Deferred>(read, inner->kind());
    }
  }

  std::string mark(std::string (Source::*method)() const) const {
    return Viewing(view_).without_faults([&] { return (*source_.*method)(); });
  }

  void announce(std::span<const std::int64_t> indices, ReadHints& hints) const {
    Reads reads;
    for (const std::int64_t index : indices) {
      add_reads_of({source_.get(), index, {}}, reads);
    }
    const Viewing viewing(view_, &hints);
    for (const auto& [part, own_indices] : reads.by_source()) {
      part->will_read_each(own_indices);
    }
  }

  /// By the first samples, as many as can be had without delaying the first batch by much.
  double measure() const {
    constexpr std::int64_t most_samples = 1024;
    const Stopwatch measuring;
    ReadHints hints(ReadHints::Use::measure);
    std::int64_t count = 0;
    while (count < std::min(size(), most_samples) && (count == 0 || measuring.seconds() < 0.2)) {
      std::vector<std::int64_t> indices(std::min<std::int64_t>(size() - count, 8));
      std::iota(indices.begin(), indices.end(), count);
      announce(indices, hints);
      count += std::ssize(indices);
    }
    return static_cast<double>(hints.measured_bytes()) / std::max(static_cast<double>(count), 1.0);
  }

  SourcePointer source_;
  std::shared_ptr<RemoteView> view_;
  /// Then a glance needs its files as much as a read does.
  std::shared_ptr<std::atomic<bool>> are_deferred_read_ =
      std::make_shared<std::atomic<bool>>(false);
  mutable std::atomic<double> sample_bytes_ = -1;
  mutable std::atomic<bool> has_warned_ = false;
};

/// A web server cannot say that something is a folder, but a pack shows by its manifest.
void notice_pack_on_web(const fs::path& path, RemoteView& view) {
  if (!path.native().starts_with("http://") && !path.native().starts_with("https://")) {
    return;
  }
  try {
    if (has_manifest(path) && is_pack_folder(path)) {
      view.catalog().assume_folder(path, {{std::string(pack_format::manifest_name)}});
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
  const survey::Scope scope;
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
    if (!options.root.empty()) {
      type_of(options.root);  // A list may be opened without a look at any of its files.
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
