#include "data/source_views.h"

#include <utility>

#include "base/checksum.h"
#include "base/text.h"
#include "data/labels.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Passes everything on to another source. `variation` tells the view from its source.
class SourceView : public Source {
 public:
  SourceView(std::shared_ptr<const Source> source, std::string variation)
      : source_(std::move(source)), variation_(std::move(variation)) {}

  std::int64_t size() const override { return source_->size(); }
  int threads_needed() const override { return source_->threads_needed(); }
  std::shared_ptr<void> start() const override { return source_->start(); }
  Sample read(std::int64_t index, Context& context) const override {
    return source_->read(index, context);
  }
  std::string place(std::int64_t index) const override { return source_->place(index); }
  std::vector<std::string> classes() const override { return source_->classes(); }
  std::string fingerprint() const override { return varied(source_->fingerprint()); }
  std::string stamp() const override { return varied(source_->stamp()); }

 private:
  std::string varied(const std::string& mark) const {
    return mark.empty() ? mark : to_hex(checksum(bytes_of(mark + variation_)));
  }

  std::shared_ptr<const Source> source_;
  std::string variation_;
};

class RandomPart final : public SourceView {
 public:
  RandomPart(const std::shared_ptr<const Source>& source, const Span& part, std::uint64_t seed)
      : SourceView(source, concat("split ", seed, " ", part.begin, " ", part.end)),
        order_(source->size(), {seed, RandomUse::split}),
        part_(part) {}

  std::int64_t size() const override { return part_.size(); }
  Sample read(std::int64_t index, Context& context) const override {
    return SourceView::read(inner(index), context);
  }
  std::string place(std::int64_t index) const override { return SourceView::place(inner(index)); }

 private:
  std::int64_t inner(std::int64_t index) const { return order_(part_.begin + index); }

  Permutation order_;
  Span part_;
};

class Relabelled final : public SourceView {
 public:
  Relabelled(const std::shared_ptr<const Source>& source, const std::vector<std::string>& classes)
      : SourceView(source, "classes " + join(classes, "\n")),
        relabelling_(source->classes(), classes) {}

  Sample read(std::int64_t index, Context& context) const override {
    Sample sample = SourceView::read(index, context);
    relabelling_.apply(sample);
    return sample;
  }

  std::vector<std::string> classes() const override { return relabelling_.classes(); }

 private:
  Relabelling relabelling_;
};

class RelabelledStream final : public Stream {
 public:
  RelabelledStream(std::shared_ptr<const Stream> stream, const std::vector<std::string>& classes)
      : stream_(std::move(stream)), relabelling_(stream_->classes(), classes) {}

  Pass open(std::int64_t epoch, Random random) const override {
    return [this, pass = stream_->open(epoch, random)] {
      std::optional<Sample> sample = pass();
      if (sample) {
        relabelling_.apply(*sample);
      }
      return sample;
    };
  }

  std::optional<std::int64_t> size() const override { return stream_->size(); }
  std::vector<std::string> classes() const override { return relabelling_.classes(); }

 private:
  std::shared_ptr<const Stream> stream_;
  Relabelling relabelling_;
};

}  // namespace

std::shared_ptr<const Source> random_part(const std::shared_ptr<const Source>& source,
                                          const Span& part, std::uint64_t seed) {
  return std::make_shared<RandomPart>(source, part, seed);
}

std::shared_ptr<const Source> relabelled(const std::shared_ptr<const Source>& source,
                                         const std::vector<std::string>& classes) {
  return source->classes() == classes ? source : std::make_shared<Relabelled>(source, classes);
}

std::shared_ptr<const Stream> relabelled(const std::shared_ptr<const Stream>& stream,
                                         const std::vector<std::string>& classes) {
  return stream->classes() == classes ? stream
                                      : std::make_shared<RelabelledStream>(stream, classes);
}

}  // namespace stoker
