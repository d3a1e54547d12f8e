// Counts calls at CUDA's driver API, whoever in the process makes them.
#include <cupti.h>

#include <map>
#include <regex>

#include "gst/core/completion.hpp"
#include "gst/core/upstream_cuda.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

class CudaCalls {
 public:
  CudaCalls() {
    require(cuptiSubscribe(&subscriber_, note, this) == CUPTI_SUCCESS &&
                cuptiEnableDomain(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API) == CUPTI_SUCCESS,
            "cannot subscribe to CUPTI");
  }
  CudaCalls(const CudaCalls&) = delete;
  CudaCalls& operator=(const CudaCalls&) = delete;
  ~CudaCalls() { cuptiUnsubscribe(subscriber_); }

  /// Counts from when `pad` passes buffer number `first` until it passes `last`.
  void count_between(GstPad* pad, int first, int last) {
    first_ = first;
    last_ = last;
    const auto count = [](GstPad*, GstPadProbeInfo*, gpointer self) {
      ++static_cast<CudaCalls*>(self)->buffers_;
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, count, this, nullptr);
    watch_thread(pad);
  }

  /// Makes the thread that pushes on `pad` count as a streaming thread.
  static void watch_thread(GstPad* pad) {
    const auto mark = [](GstPad*, GstPadProbeInfo*, gpointer) {
      is_streaming_ = true;
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, mark, nullptr, nullptr);
  }

  int count(const char* pattern, bool streaming_only = false) {
    const std::lock_guard lock(mutex_);
    int total = 0;
    for (const auto& [call, times] : calls_) {
      if ((call.second || !streaming_only) && std::regex_search(call.first, std::regex(pattern)))
        total += times;
    }
    return total;
  }

  int allocations() { return count("^cuMem(Alloc|HostAlloc|HostRegister|Create)"); }
  int streaming_waits() { return count("Synchronize|^cuMem(cpy|set|Free)(?!.*Async)", true); }

  std::string listing() {
    const std::lock_guard lock(mutex_);
    std::string text;
    for (const auto& [call, times] : calls_)
      text += concat(call.first, call.second ? " (streaming) " : " ", times, '\n');
    return text;
  }

 private:
  static void note(void* self, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
    auto& calls = *static_cast<CudaCalls*>(self);
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    if (call.callbackSite != CUPTI_API_ENTER || calls.buffers_ < calls.first_ ||
        calls.buffers_ >= calls.last_)
      return;
    const std::lock_guard lock(calls.mutex_);
    ++calls.calls_[{call.functionName, is_streaming_}];
  }

  static inline thread_local bool is_streaming_ = false;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<int> buffers_ = 0;
  std::atomic<int> first_ = 0;
  std::atomic<int> last_ = 0;
  std::mutex mutex_;
  std::map<std::pair<std::string, bool>, int> calls_;
};

// The bytes of every copy between the host and the GPU.
class HostCopies {
 public:
  HostCopies() {
    bytes_ = 0;
    cuptiActivityRegisterCallbacks(give_buffer, read_buffer);
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) == CUPTI_SUCCESS,
            "cannot trace copies");
  }
  HostCopies(const HostCopies&) = delete;
  HostCopies& operator=(const HostCopies&) = delete;
  ~HostCopies() { cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY); }

  static uint64_t bytes() {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return bytes_;
  }

 private:
  static void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *size = 1 << 20;
    *buffer = static_cast<uint8_t*>(g_malloc(*size));
    *most_records = 0;
  }

  static void read_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
    for (CUpti_Activity* record = nullptr;
         cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;) {
      // Every version of the record starts with the fields of the first.
      const auto& copy = *reinterpret_cast<CUpti_ActivityMemcpy*>(record);
      if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ||
          copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH)
        bytes_ += copy.bytes;
    }
    g_free(buffer);
  }

  static inline std::atomic<uint64_t> bytes_ = 0;
};

class SteadyState : public ElementTest {};
TEST_ON_CUDA(SteadyState);

const std::string kWork =
    "width=640 height=640 keep-ratio=true keep-center=true ! cudatensorstats ! cudaargsort "
    "tensor=stats.mean order=descending";

TEST_P(SteadyState, NothingIsAllocatedAndNoStreamingThreadWaits) {
  constexpr int kWarmUp = 100;
  constexpr int kCounted = 1000;
  const std::string caps = "video/x-raw(memory:CUDAMemory),format=NV12,width=1920,height=1080";
  const std::vector<std::pair<std::string, int>> fronts = {
      {"cudaresize ", 1},
      {"cudaresize output=attach ", 1},
      {"cudabatch batch-size=8 ! cudaresize ", 8}};
  for (const auto& [front, batch_size] : fronts) {
    CudaCalls calls;
    const auto pipeline =
        start(front + kWork + " ! fakesink name=end sync=false enable-last-sample=false");
    calls.count_between(pipeline->pad("end", "sink").get(), kWarmUp, kWarmUp + kCounted);
    CudaCalls::watch_thread(pipeline->pad("in", "src").get());
    g_object_set(pipeline->element("in"), "block", TRUE, "max-buffers", guint64{2}, "max-bytes",
                 guint64{0}, nullptr);

    // An unbounded pool, as a decoder's, with as many frames as can be on their way at once.
    const Ref context(gst_element_get_context(pipeline->get(), gst::kCudaContextType));
    const auto pool =
        gst::make_cuda_pool(context.get(), Ref(gst_caps_from_string(caps.c_str())).get(), SIZE_MAX);
    const auto acquire = [&] {
      GstBuffer* frame = nullptr;
      gst_buffer_pool_acquire_buffer(pool.get(), &frame, nullptr);
      return Buffer(frame);
    };
    // cudabatch lets a source this fast queue up to its max-memory.
    const int queued = batch_size > 1 ? (1 << 30) / (1920 * 1080 * 3 / 2) : 0;
    std::vector<Buffer> stock(gst::Completion::kRush + 11 * batch_size + queued);
    std::generate(stock.begin(), stock.end(), acquire);
    stock.clear();
    for (int i = 0; i < (kWarmUp + kCounted) * batch_size; ++i) pipeline->push(caps, acquire());
    pipeline->end();
    pipeline->wait_for_end();

    EXPECT_GE(calls.count("^cuLaunchKernel", true), 3 * kCounted) << front;
    EXPECT_EQ(calls.allocations(), 0) << front;
    EXPECT_EQ(calls.streaming_waits(), 0) << front;
    std::cout << front << "over " << kCounted << " buffers:\n" << calls.listing();
  }
}

TEST_P(SteadyState, DecodedPixelsNeverVisitTheHost) {
  SKIP_WITHOUT_ELEMENT("nvh264dec");
  const auto large = test_data("media/video/bt709_full_range_h264.mp4");
  const auto small = test_data("media/video/nasa_709_limited_h264.mp4");
  SKIP_WITHOUT(large);
  // On 1.22 its rank is that of the software decoder, which decodebin then prefers.
  const Ref on_gpu(gst_element_factory_find("nvh264dec"));
  gst_plugin_feature_set_rank(GST_PLUGIN_FEATURE(on_gpu.get()), GST_RANK_PRIMARY + 1);
  for (const char* decoder : {"qtdemux ! h264parse ! nvh264dec",
                              "decodebin caps=video/x-raw(ANY) expose-all-streams=false"}) {
    const HostCopies copies;
    Pipeline pipeline(concat("cudabatch name=b ! cudaresize ", kWork,
                             " ! cudatensorsink location=", temporary("out.jsonl"),
                             " filesrc location=", large, " ! ", decoder, " ! queue ! b.sink_0",
                             " filesrc location=", small, " ! ", decoder, " ! queue ! b.sink_1"),
                      GetParam());
    pipeline.play().wait_for_end();
    const std::string lines = read_file(temporary("out.jsonl"));
    const auto frames = std::count(lines.begin(), lines.end(), '\n');
    EXPECT_GE(frames, 30 + 325);
    // The results come to under 2 KiB a frame; the smaller clip's pixels would be 84 KiB.
    EXPECT_GT(HostCopies::bytes(), 0);
    EXPECT_LT(HostCopies::bytes(), frames * 2048) << decoder;
    std::cout << decoder << ": " << HostCopies::bytes() << " bytes crossed for " << frames
              << " frames\n";
  }
}

}  // namespace
}  // namespace cudatensor::test
