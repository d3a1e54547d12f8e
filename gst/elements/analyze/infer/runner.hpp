// Runs a session on any number of slots, in pieces of the sizes that it has planned for.
#pragma once

#include <functional>

#include "gst/elements/analyze/infer/feeds.hpp"
#include "gst/elements/analyze/infer/session.hpp"
#include "tensor/graph.hpp"

namespace cudatensor::gst {

class Runner {
 public:
  /// Plans for buffers of `capacity` slots, which takes seconds on a GPU.
  Runner(Session& session, std::vector<FeedType> types, int64_t capacity, bool records_graphs);
  ~Runner();

  const std::vector<FeedType>& types() const { return types_; }
  int64_t capacity() const { return capacity_; }
  bool has_graphs() const { return !graphs_.empty(); }

  /// Takes the type of one row of each output, and gives the memory for all rows.
  using Allocate = std::function<std::vector<AnyTensor>(const std::vector<TensorType>&)>;

  /// The work is ordered within `stream`. Where an output's shape depends on the data, each slot's
  /// is padded with zeros to the largest.
  void run(const Feeds& feeds, const Allocate& allocate, const Stream& stream);

 private:
  struct Piece {
    int64_t begin;
    int64_t end;
    int64_t size;  ///< That of the run, which may be greater.
    Session::Outputs outputs;
  };

  /// Memory at a fixed address, for the largest size.
  struct Bound {
    FeedType type;
    Allocation memory;
  };

  Bound bind(const FeedType& type) const;
  static std::vector<AnyTensor> views_of(const std::vector<Bound>& tensors, int64_t size);
  std::vector<int64_t> choose_sizes() const;
  void warm_up();
  void record_graphs();

  std::vector<Piece> cut(int64_t slots) const;
  AnyConstTensor rows_in(const Piece& piece, size_t output) const;
  std::vector<TensorType> row_types() const;
  void run_graphs(const Feeds& feeds, const std::vector<AnyTensor>& results,
                  const Stream& stream) const;
  void run_plainly(const Feeds& feeds, const Allocate& allocate, const Stream& stream);
  void deliver(const Piece& piece, const std::vector<AnyTensor>& results,
               const Stream& stream) const;

  Session& session_;
  const Stream own_;
  const std::vector<FeedType> types_;
  const int64_t capacity_;
  std::vector<int64_t> sizes_;  // Ascending.
  std::vector<Bound> inputs_;
  std::vector<FeedType> output_types_;  // As the runs of the warm-up gave them.
  std::vector<Bound> outputs_;          // Those of the graphs.
  std::map<int64_t, Graph> graphs_;
  std::optional<Stream> borrowed_;  // On which they have run.
};

}  // namespace cudatensor::gst
