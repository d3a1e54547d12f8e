#pragma once

#include "tensor/copy.hpp"

namespace cudatensor {

/// Calls `queue(T*)` with a place on the stream's device, waits, and returns what was put there.
template <class T, class Queue>
T fetch_result(const Queue& queue, const Stream& stream) {
  const Allocation place = stream.scratch(sizeof(T));
  queue(static_cast<T*>(place.data()));
  T result{};
  copy_bytes(place.data(), &result, sizeof(T), stream);
  stream.synchronize();
  return result;
}

}  // namespace cudatensor
