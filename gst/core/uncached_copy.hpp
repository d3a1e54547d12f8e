#pragma once

#include <cstddef>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace cudatensor::gst {

/// A memcpy into memory that only a GPU will read; `to` is aligned to 16 bytes. Stores that go
/// past the cache do not first fetch the lines that they replace.
inline void copy_uncached(const std::byte* from, std::byte* to, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace cudatensor::gst
