#include "kernels/sort/launch.cuh"

namespace cudatensor::sorting {

template <class Bits>
void CudaSort<Bits>::run(const Job<Bits>& job, const Stream& stream) {
  const uint32_t capacity = block_capacity(sizeof(Entry<Bits>), stream.device().info());
  switch (choose_algorithm(job, capacity)) {
    case Algorithm::rank: return BlockSort<Bits>::rank(job, stream);
    case Algorithm::spread: return BlockSort<Bits>::spread(job, stream);
    case Algorithm::merge: return BlockSort<Bits>::merge(job, stream);
    case Algorithm::pieces: return RunSort<Bits>::pieces(job, stream);
    case Algorithm::radix: return RadixSort<Bits>::radix(job, stream);
    case Algorithm::tournament: return WarpTopK<Bits>::tournament(job, stream);
    case Algorithm::select: return TopK<Bits>::select(job, stream);
    case Algorithm::narrow: return TopK<Bits>::narrow(job, stream);
    case Algorithm::leaders: return LedTopK<Bits>::leaders(job, stream);
  }
}

CUDATENSOR_INSTANTIATE_FOR_EACH_WIDTH(CudaSort);

void run_on_cuda(const Plan& plan, const Stream& stream) {
  const DeviceScope scope(stream.device());
  visit_width(plan.dtype, [&](auto bits) {
    using Bits = decltype(bits);
    CudaSort<Bits>::run(make_job<Bits>(plan), stream);
  });
  if (plan.options.softmax) write_softmax(plan, stream);
}

}  // namespace cudatensor::sorting
