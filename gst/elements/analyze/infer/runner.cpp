#include "gst/elements/analyze/infer/runner.hpp"

#include <set>

#include "tensor/copy.hpp"

namespace cudatensor::gst {
namespace {

// A larger batch is hardly faster for each slot, and takes more memory.
constexpr int64_t kLargestRun = 64;

Shape prepend(int64_t first, const Shape& rest) {
  Shape shape{first};
  for (const int64_t size : rest) shape.push_back(size);
  return shape;
}

}  // namespace

Runner::Runner(Session& session, std::vector<FeedType> types, int64_t capacity, bool records_graphs)
    : session_(session),
      own_(session.stream()),
      types_(std::move(types)),
      capacity_(capacity),
      sizes_(choose_sizes()) {
  for (const FeedType& type : types_) inputs_.push_back(bind(type));
  warm_up();
  if (records_graphs) record_graphs();
}

std::vector<int64_t> Runner::choose_sizes() const {
  if (const auto fixed = session_.signature().batch_size()) return {*fixed};
  const int64_t most = std::clamp<int64_t>(capacity_, 1, kLargestRun);
  // Only a GPU plans each size anew.
  std::set<int64_t> sizes{1, divide_up<int64_t>(most, 4), divide_up<int64_t>(most, 2), most};
  for (int64_t size = 1; size < most && !own_.is_cuda(); ++size) sizes.insert(size);
  return {sizes.begin(), sizes.end()};
}

Runner::Bound Runner::bind(const FeedType& type) const {
  const int64_t bytes = type.type.bytes() * (type.has_slots ? sizes_.back() : 1);
  Bound bound{type, Allocation(std::max<int64_t>(bytes, 1), own_)};
  zero_bytes(bound.memory.data(), bytes, own_);
  return bound;
}

std::vector<AnyTensor> Runner::views_of(const std::vector<Bound>& tensors, int64_t size) {
  std::vector<AnyTensor> views;
  views.reserve(tensors.size());
  for (const auto& [type, memory] : tensors) {
    Shape shape = type.type.shape;
    if (type.has_slots) shape[0] = size;
    views.emplace_back(memory.data(), type.type.dtype, shape);
  }
  return views;
}

// An output whose first axis is not the batch belongs to a slot only if that was run alone.
void Runner::warm_up() {
  const size_t runs = own_.is_cuda() ? sizes_.size() : std::min<size_t>(sizes_.size(), 2);
  for (size_t run = 0; run < runs; ++run) {
    const Session::Outputs outputs = session_.run(views_of(inputs_, sizes_[run]));
    for (size_t i = 0; i < outputs.views.size(); ++i) {
      const AnyConstTensor& view = outputs.views[i];
      if (run == 0) output_types_.push_back({{view.dtype(), view.shape()}, true});
      output_types_[i].has_slots &= view.rank() > 0 && view.size(0) == sizes_[run];
    }
    if (std::ranges::all_of(output_types_, &FeedType::has_slots)) continue;
    sizes_.resize(1);
    break;
  }
  for (auto& [type, has_slots] : output_types_) {
    if (has_slots) type.shape[0] = 1;
  }
}

void Runner::record_graphs() {
  if constexpr (kWithCuda) {
    for (const FeedType& type : output_types_) outputs_.push_back(bind(type));
    // ONNX Runtime lays its memory out anew in a shape's second run, and must not while recording.
    for (const int64_t size : sizes_) session_.run(views_of(inputs_, size));
    for (const int64_t size : sizes_) {
      graphs_.try_emplace(
          size, own_, [&] { session_.queue(views_of(inputs_, size), views_of(outputs_, size)); });
    }
    own_.synchronize();
  }
}

std::vector<Runner::Piece> Runner::cut(int64_t slots) const {
  std::vector<Piece> pieces;
  for (int64_t begin = 0; begin < slots; begin += sizes_.back()) {
    const int64_t rows = std::min(slots - begin, sizes_.back());
    pieces.push_back({begin, begin + rows, *std::ranges::lower_bound(sizes_, rows)});
  }
  return pieces;
}

// With a row for each of the piece's slots.
AnyConstTensor Runner::rows_in(const Piece& piece, size_t output) const {
  const AnyConstTensor& view = piece.outputs.views[output];
  const FeedType& first = output_types_[output];
  require(
      view.rank() == first.type.shape.rank() && (!first.has_slots || view.size(0) == piece.size),
      "the model ", session_.signature().path, " gave ", view.shape(), " as \"",
      session_.signature().outputs[output].name, "\" for a batch of ", piece.size, ", after ",
      first.type.shape, " for a blank picture; its first axis must be the batch");
  const int64_t rows = piece.end - piece.begin;
  if (first.has_slots) return view.slice(0, 0, rows);
  return {view.data(), view.dtype(), prepend(rows, view.shape()), prepend(0, view.strides())};
}

// A graph can run on the caller's stream, which saves two waits between streams.
void Runner::run(const Feeds& feeds, const Allocate& allocate, const Stream& stream) {
  if (has_graphs() && stream.device() == own_.device()) {
    borrowed_ = stream;
    return run_graphs(feeds, allocate(row_types()), stream);
  }
  try {
    if (has_graphs()) {
      const std::vector<AnyTensor> results = allocate(row_types());
      own_.wait(stream.record());
      run_graphs(feeds, results, own_);
    } else {
      run_plainly(feeds, allocate, stream);
    }
    stream.wait(own_.record());
  } catch (...) {
    // The caller releases what the work reads once its own stream is done.
    own_.synchronize();
    throw;
  }
}

Runner::~Runner() {
  try {
    if (borrowed_) own_.wait(borrowed_->record());
  } catch (const CudaError&) {
    // The GPU has failed, and whoever waited for its work has been told.
  }
}

std::vector<TensorType> Runner::row_types() const {
  std::vector<TensorType> rows;
  rows.reserve(output_types_.size());
  for (const auto& [type, has_slots] : output_types_)
    rows.push_back({type.dtype, has_slots ? type.shape : prepend(1, type.shape)});
  return rows;
}

void Runner::run_graphs(const Feeds& feeds, const std::vector<AnyTensor>& results,
                        const Stream& stream) const {
  if constexpr (kWithCuda) {
    for (Piece& piece : cut(feeds.main().slot_count())) {
      feeds.fill(piece.begin, piece.end, views_of(inputs_, piece.size), stream);
      graphs_.at(piece.size).launch(stream);
      for (const AnyTensor& view : views_of(outputs_, piece.size))
        piece.outputs.views.push_back(view);
      deliver(piece, results, stream);
    }
  }
}

// The results' shapes are known only when all the pieces have run.
void Runner::run_plainly(const Feeds& feeds, const Allocate& allocate, const Stream& stream) {
  std::vector<Piece> pieces = cut(feeds.main().slot_count());
  std::vector<TensorType> rows = row_types();
  own_.wait(stream.record());
  for (Piece& piece : pieces) {
    const std::vector<AnyTensor> inputs = views_of(inputs_, piece.size);
    feeds.fill(piece.begin, piece.end, inputs, own_);
    piece.outputs = session_.run(inputs);
    for (size_t i = 0; i < rows.size(); ++i) {
      const Shape shape = rows_in(piece, i).shape();
      for (int axis = 1; axis < shape.rank(); ++axis)
        rows[i].shape[axis] = std::max(shape[axis], piece.begin > 0 ? rows[i].shape[axis] : 0);
    }
  }
  const std::vector<AnyTensor> results = allocate(rows);
  own_.wait(stream.record());
  for (const Piece& piece : pieces) deliver(piece, results, own_);
}

void Runner::deliver(const Piece& piece, const std::vector<AnyTensor>& results,
                     const Stream& stream) const {
  for (size_t i = 0; i < results.size(); ++i) {
    const AnyConstTensor from = rows_in(piece, i);
    AnyTensor to = results[i].slice(0, piece.begin, piece.end);
    if (from.shape() != to.shape()) zero_bytes(to.data(), to.count() * size_of(to.dtype()), stream);
    for (int axis = 1; axis < to.rank(); ++axis) to = to.slice(axis, 0, from.size(axis));
    copy(from, to, stream);
  }
}

}  // namespace cudatensor::gst
